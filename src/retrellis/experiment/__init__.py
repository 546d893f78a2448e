"""The config, the names of results, and the function behind each rule."""
