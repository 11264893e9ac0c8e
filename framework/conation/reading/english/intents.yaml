# How the intents of a Rasa project that are moves in a dialogue are told from goals. Model-written.
# Each key is a file in messages/. Patterns match an intent's name in lower case, with spaces between its words.
# An intent with one of the `names` is that move. One that matches a `hint` is, if most of its examples agree.
# Any other intent is, if nearly all its examples read as moves.
moves:
  person:
    names: [human, handoff, hand off, handover, "human hand*", "hand* to human", "hand* to agent", live agent,
            live chat, "talk to human*", "speak to human*", "request human*", "ask human", "ask for human",
            talk to agent, speak to agent, transfer to agent, chat with an agent, chat with agent]
    hints: ["*human*", "*agent*", "*operator*", "*representative*", "*person*", "*staff*", "*escalat*",
            "*hand*off*", "*handover*", "*manager*", "*advis?r*", "*customer s*"]
  confirms:
    names: [affirm, affirmative, affirmation, deny, denial, negate, negative, "yes", "no"]
    hints: ["*affirm*", "*deny*", confirm, confirmation, agree, disagree, accept, decline, reject, "* yes", "* no"]
  details:
    names: [inform, enter data, mood unhappy, mood sad]
    hints: ["inform *", "* inform", "provide *", "give *", "enter *", "supply *", "tell *", "my * is", "* entry",
            "choose *", "select *", "specify *", "answer *", "slot *"]
  greeting:
    names: [greet, greets, greeting, greetings, hello, hi, default welcome intent]
    hints: ["*greet*", "*hello*", "*how*doing*", "*how are you*", welcome]
  farewell:
    names: [goodbye, good bye, bye, farewell]
    hints: ["*bye*", "end *"]
  thanks:
    names: [thank, thanks, thank you, thankyou, gratitude]
    hints: ["*thank*", "*appreciat*", "*praise*", "*compliment*"]
  assent:
    names: [mood great, mood happy, react positive, acknowledge, acknowledgement, ok, okay]
  identity:
    names: [bot challenge, are you a bot, ask isbot, is bot]
    hints: ["*bot*", "*who are you*", "*whoisit*", "*your name*"]
  abilities:
    names: [capabilities, what can you do, ask whatspossible]
    hints: [help, "*capabilit*", "*abilities*"]
  abandons:
    names: [stop form, never mind, nevermind]
    hints: [stop, cancel, abort, quit, exit, restart, start over, "cancel form", "cancel flow"]
  corrects:
    hints: [correct, correction]
  refuses:
    hints: ["*misunderst*", "wrong answer"]
  waiting:
    hints: [wait, hold on]
  opening: {}
