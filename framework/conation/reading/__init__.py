"""Reading text: its words and sentences, and the data of a language."""
