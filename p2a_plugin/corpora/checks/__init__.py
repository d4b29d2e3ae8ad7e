"""What is wrong with a corpus, and the page that shows it."""
