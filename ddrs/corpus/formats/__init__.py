"""One module for each kind of file. Each turns a document into rows: a source and its targets."""
