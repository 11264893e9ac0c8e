# The kinds of message on which a procedure may branch, with the words that show each. Yes and no are in wording.yaml.
# A kind is worded to follow "the user". Stored procedures hold these names, so translate only the words.
words:
  greets: hello hi hey greetings
  thanks: thanks thank thx cheers appreciate
  says goodbye: bye goodbye goodnight farewell
  changes something: actually instead rather change different another wait
  cannot say: forgot forget forgotten remember unsure dunno
  asks for something: need want like book help looking check tell find send
  gives a name: name
  gives a day: monday tuesday wednesday thursday friday saturday sunday today tomorrow tonight weekend
  gives a time: am pm noon midnight morning afternoon evening clock
# Phrases whose words show nothing.
ignored: [i am]
