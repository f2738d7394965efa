"""Reading and writing files: text, pictures, stacks and samples."""
