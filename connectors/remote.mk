# Remote servers, and signing in.
