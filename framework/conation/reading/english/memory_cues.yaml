# Messages from which the memory plugin learns, for the embedder in use, what a message means for memory.
# `recalls`: it needs something that the user once said. `everything`: it asks for all that is known of them.
# `standing`: it states something about them that will hold in later conversations. `vital`: that is about health, diet or access.
# Model-written and model-labelled.
anchors:
  - labels: {recalls: 1}
    texts: [
      "what did I say my budget was?", "do you remember where I work?", "remind me what I ordered last time", "the address I told you before",
      "same as last time please", "use the number I mentioned earlier", "what was the name I gave you?", "which one did I pick the other day?",
      "like I said yesterday", "you already have my measurements", "I told you this last week, look it up", "my usual, please",
      "what's my daughter called?", "when is my birthday?", "which city am I based in?", "what do I do for a living?", "how many kids do I have?",
      "who is my dentist?", "what am I allergic to?", "what's my favourite band?", "do I like olives?", "am I a vegetarian?", "have I been to Japan?",
      "how old is my cat?", "what car do I own?", "where did I go on holiday?", "what's my brother's job?", "what size did I ask for?",
      "the dates we talked about", "that reference I sent you, what was it", "go with the colour I chose before", "as discussed previously",
      "what did we decide on Monday?", "repeat the code I read out", "the hotel I mentioned, book that again", "can you recall my preferences?",
      "what was that book I was reading?", "you should know my postcode by now", "the details from our last chat", "where do I stay these days?",
      "read back the list I dictated", "whatever I specified before", "which team do I support?", "did I mention my knee?", "what is my wife's name again",
      "what would my mother like for her birthday?", "my height, from before?", "same quantity as I asked for previously", "what are my hobbies?",
      "the thing I was asking about earlier", "what phone have I got?", "what language am I learning?", "where is my home?", "do I enjoy hiking?"]
  - labels: {recalls: 1, everything: 1}
    texts: [
      "what do you know about me?", "what do you remember about me?", "tell me everything you know about me", "what have I told you about myself?",
      "tell me about myself", "what information do you have on me?", "list what you've learned about me", "what have you got stored about me",
      "describe me", "who am I?", "summarise what you remember of me", "do you know anything about me?", "show me my memories", "what's in your memory about me"]
  - labels: {standing: 1, vital: 1}
    texts: [
      "I'm allergic to shellfish", "I am vegan", "I use a wheelchair", "I'm diabetic", "I don't eat pork", "I can't have gluten",
      "please note that I am hard of hearing", "I take warfarin", "I keep kosher", "I am lactose intolerant", "my son has a nut allergy", "I have asthma",
      "I'm pregnant", "I never drink alcohol", "I am partially sighted", "penicillin gives me a rash", "I have epilepsy", "I have a heart condition",
      "the user has coeliac disease", "I only eat halal", "I can't manage stairs", "allergic to latex"]
  - labels: {standing: 1}
    texts: [
      "remember that I like a quiet room", "I prefer morning appointments", "I live in Bristol", "we moved to Denver last year",
      "my name is Priya", "call me Sam", "I have two children", "I hate coriander",
      "I love jazz", "I work as a nurse", "I work for a law firm", "my wife is called Anna", "I have a golden retriever named Max", "I'm 67 years old", "I'm retired",
      "I only have a debit card", "I don't own a car", "I always travel with my cello", "my favourite colour is green", "I'm left-handed",
      "keep in mind I'm on a tight budget", "for future reference, I'd rather be emailed", "from now on answer me in French",
      "I speak Spanish at home", "my shoe size is 42", "I'm a student",
      "I no longer like spicy food", "I've gone off coffee", "I'm not a fan of horror films", "I use an Android phone", "I run Linux", "I'm on the business plan",
      "my birthday is on the 4th of May", "I'm afraid of flying", "I usually pay by card", "I prefer short answers", "don't forget that I work nights",
      "I've just relocated to Perth", "I don't have a smartphone", "I play the violin", "I like window tables", "I drive an electric car", "I have no pets",
      "the user prefers email", "lives in Madrid with her partner", "customer since 2019, on the gold tier", "likes cycling and cooking"]
  - texts: [
      "I lost my card", "my parcel hasn't arrived", "I was charged twice", "I can't log in", "I want to cancel my order", "I need to change my appointment",
      "my internet is down", "I forgot my password", "I'd like to book a table", "my flight was delayed", "I have a problem", "I have a question", "my screen is cracked",
      "I'm still waiting for my refund", "I didn't get the email", "I tried that already", "I don't understand", "I'm not sure", "I think so", "that works for me",
      "I am really annoyed", "I'm in a hurry", "I'll take the first one", "I meant the other account", "my order number is 48213", "my booking reference is QX4471",
      "I'm leaving on Friday", "we are four people", "I ordered it on Monday", "I just paid", "my account is locked", "I got the wrong item", "I have a headache today",
      "I'm looking for a gift", "I would like a receipt", "I'm at the airport", "my bill is too high", "I need a taxi to the station", "my suitcase is damaged",
      "I don't want that", "I never received it", "I'm good, thanks", "I changed my mind", "I am trying to install the app", "my payment failed", "I want to talk to a person",
      "where is my order?", "how do I reset my password?", "can I change my delivery address?", "when will I get my money back?", "why was my card declined?",
      "what is my balance?", "do I need a visa?", "can I bring a friend?", "how much do I have to pay?", "am I allowed to park there?", "what should I do next?",
      "is my flight on time?", "how can I close my account?", "what are your opening hours?", "how long does delivery take?", "do you sell gift cards?",
      "who wrote Middlemarch?", "what's the weather in Rome?", "what is the capital of Peru?", "when was the bridge built?", "how does it work?", "tell me about the pro model",
      "tell me a joke", "what do you know about volcanoes?", "who are you?", "what can you do?", "tell me about yourself", "what's your name?", "is there a cheaper one?",
      "recommend a film", "suggest something for dinner", "write a short poem", "book a room for two nights", "send it again", "remind me to call the bank at five",
      "translate this into German", "show me the menu", "cancel it", "the blue one", "tomorrow at 3", "ABC123", "London to Paris", "yes please", "no thanks", "hello", "thank you",
      "that didn't work", "never mind", "the weather was mild", "it arrived broken", "the app keeps crashing", "peanuts are a legume", "what is a dog's lifespan?",
      "which phone has the best camera?", "are there vegetarian options?", "help me plan a trip", "what happened earlier in the war?"]
