"""One module for each helper script, with `handle(context, call)` returning what the script prints."""
