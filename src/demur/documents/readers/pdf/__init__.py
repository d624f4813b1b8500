"""PDF files, which hold only letters at places: paragraphs and tables are inferred."""
