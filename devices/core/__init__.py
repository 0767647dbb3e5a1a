"""What every feature uses: lists, the feed, the audit log, jobs and bulk writes."""
