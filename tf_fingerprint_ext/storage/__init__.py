"""One interface for a tree of files, on a disk, in a bucket or in an archive."""
