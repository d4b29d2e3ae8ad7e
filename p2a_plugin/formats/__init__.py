"""Files to and from tracks, segments and data folders."""
