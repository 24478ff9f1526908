"""Looking inside a submission: `inspect`, `profile` and `sanitize`. Nothing here gives a verdict."""
