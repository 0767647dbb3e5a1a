"""What the API server and the scheduler call, on a TLS port that serves nothing else."""
