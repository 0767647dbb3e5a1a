import psycopg
from redis import Redis


def test_each_postgres_database_starts_empty(postgres):
    for _ in range(2):
        with psycopg.connect(postgres.create_database()) as connection:
            connection.execute("CREATE TABLE slots AS SELECT 1")
            assert connection.execute("SELECT count(*) FROM slots").fetchone() == (1,)


def test_redis_forgets_everything_when_restarted(redis):
    with Redis.from_url(redis.url) as client:
        client.set("key", "value")

    redis.stop()
    redis.start()

    with Redis.from_url(redis.url) as client:
        assert client.get("key") is None
