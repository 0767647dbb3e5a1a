"""Limits on consumers, and check-and-consume that stays exact under races.

The app owns no resources and stores no usage: callers say how to count and how to consume.
"""
