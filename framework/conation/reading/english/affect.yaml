# How the tone of a message is read, and what the model is then told. Model-written and model-labelled.
calming: >-
  The user seems frustrated. Acknowledge it in a few words, do not repeat an earlier answer,
  and give one concrete next step.
gentle: The conversation has been upsetting. Be gentle and plain, and do not joke.
brisk: The user is in a hurry. Put the answer first, and keep it short.

# Phrases are separated by commas or lines, and a|b is either word.
exasperated: |
  already|just told|said|gave|explained|answered, like|as i said, told you, how many times, third|fourth time
  not what i, didnt|never ask, you keep, keep asking|repeating|saying, not listening|helping|helpful
  useless|ridiculous|pathetic|hopeless|rubbish|stupid|idiot|dumb|incompetent|unacceptable|absurd|pointless
  frustrated|frustrating|annoyed|annoying|irritating|furious
  ugh|argh|wtf|ffs|damn|dammit|fuck|fucking|shit|crap
  fed up, sick|tired of, give up, waste|wasting of|my, come on, gods|god|goodness sake, the hell
  going nowhere, in circles, you kidding|serious|deaf|even, how hard|difficult can, read what, pay attention
hurried: |
  urgent|urgently|asap|hurry|immediately, soon|fast|quickly as possible, right|straight away, in a rush
  be quick|fast, quick|quickly|fast please, please quickly, no time to, out of time, running late, cant wait any
unhurried: |
  no|not|isnt|nothing|non urgent|rush|hurry, not in a|any, not that|very urgent, take your time

# Valence, arousal and dominance run from -1 to 1. Frustration is 0 or 1.
anchors:
  - # frustrated with the agent
    {labels: {valence: -0.7, arousal: 0.6, dominance: 0.1, frustration: 1}, texts: [
      "That's not what I asked.", "You're not listening to me.", "I already told you that twice.",
      "This is useless.", "Why is this so hard for you to understand?", "Wrong again!",
      "Stop giving me the same answer.", "You keep repeating yourself and it doesn't help.",
      "This is ridiculous, I've been at this for an hour.", "Are you even reading my messages?",
      "What a waste of my time.", "No, no, no. That is not it at all.", "Ugh, this bot is terrible.",
      "How many times do I have to say it?", "I'm so fed up with this service.", "You are no help whatsoever.",
      "For the third time, I want a refund!", "Seriously? That makes no sense.", "Just get me a real person already.",
      "This is the worst support I have ever had.", "I am sick of being sent round in circles.",
      "Can you not do one simple thing right?", "Oh come on, hurry up!", "Stop asking me stupid questions.",
      "That didn't work either, and I'm losing my patience.", "Unbelievable. Absolutely unacceptable.",
      "I said the blue one, pay attention!", "This is so annoying.", "What the hell is wrong with you?",
      "Forget it, you clearly can't help.", "I'm getting really frustrated now.", "Do your job.",
      "Thanks for nothing.", "You've got to be kidding me.", "Why is my order STILL not here? This is a joke.",
      "I have had enough of your excuses about my account.", "You idiot, you booked the wrong day.",
      "Nobody ever fixes anything, your company is incompetent.", "That answer was completely irrelevant.",
      "I don't have all day, why is this taking so long?", "Damn it, the stupid card failed again."]}
  - # angry at something else
    {labels: {valence: -0.7, arousal: 0.7, dominance: 0.3}, texts: [
      "The crowd roared with fury and smashed the windows.", "He slammed the door and screamed at them.",
      "Rebels attack the capital, killing dozens.", "She denounced the corrupt officials as liars and thieves.",
      "They swore revenge on their enemies.", "Outrage erupts over brutal beating.", "rage", "hatred", "violence", "war"]}
  - # afraid
    {labels: {valence: -0.7, arousal: 0.7, dominance: -0.7}, texts: [
      "I'm terrified, someone has emptied my account!", "Help, please, I don't know what to do!",
      "I'm panicking, I can't find my child.", "She froze in horror as the man came closer.",
      "Bomb blast leaves many dead and wounded.", "We were trapped and the water kept rising.",
      "I'm really scared that I'll lose my home.", "Deadly virus spreads as hospitals are overwhelmed.",
      "He was shaking with fear.", "Oh no, oh no, it's an emergency!", "Plane crashes in storm, no survivors.",
      "terror", "panic", "disaster", "danger", "victim"]}
  - # sad
    {labels: {valence: -0.7, arousal: -0.1, dominance: -0.5}, texts: [
      "My mother died last week.", "I feel so lonely and hopeless.", "She wept quietly by the grave.",
      "I lost my job and can't pay the rent.", "Many children go to bed hungry and forgotten.",
      "It broke my heart to leave.", "I've failed at everything I tried.", "He suffered for years from a painful illness.",
      "I miss her so much.", "The town is poor, dirty and in decline.", "I'm ashamed of what I did.",
      "I feel miserable today.", "grief", "misery", "poverty", "helpless", "abandoned"]}
  - # mildly negative, or unsure
    {labels: {valence: -0.3, arousal: 0.0, dominance: -0.3}, texts: [
      "I'm a bit worried about the fee.", "I'm not sure I understand.", "Sorry, I'm confused.",
      "That's a pity.", "Unfortunately the results were disappointing.", "Sales fell and costs rose last quarter.",
      "The plan has several serious flaws.", "I'm afraid I made a mistake.", "The room was cramped and the food was bad.",
      "I can't manage it on my own.", "We had no choice but to obey.", "It was not a good day.",
      "Critics warn that the policy may do harm.", "I didn't like it very much.", "problem", "weak", "loss"]}
  - # tired or bored
    {labels: {valence: -0.2, arousal: -0.7, dominance: -0.2}, texts: [
      "I'm tired and just want to sleep.", "Whatever, it doesn't matter.", "It was a long, dull afternoon.",
      "Nothing much ever happens here.", "Meh.", "He yawned and stared at the wall.", "boring", "sleepy"]}
  - # calm
    {labels: {valence: 0.4, arousal: -0.6, dominance: 0.1}, texts: [
      "No rush, take your time.", "That's fine, no worries.", "The lake lay still in the soft evening light.",
      "I feel relaxed and at peace.", "We spent a quiet, pleasant day in the garden.",
      "It's a comfortable, gentle place to rest.", "All is well.", "serene", "cosy"]}
  - # pleased
    {labels: {valence: 0.6, arousal: 0.2, dominance: 0.2}, texts: [
      "Thank you, that was really helpful.", "Great, that worked.", "Perfect, thanks a lot.", "That's exactly what I needed.",
      "You've been very kind.", "I appreciate your patience.", "Good, I'm glad that's sorted.", "Nice, have a lovely day.",
      "She smiled warmly and hugged her friend.", "Your generous gift gives families hope.",
      "The beaches are beautiful and the food is delicious.", "The treatment was a success and he has recovered.",
      "We enjoyed a charming evening together.", "Profits grew and the outlook is bright.", "Not bad at all, I like it.",
      "The programme helps people build better lives.", "kindness", "friendship", "happy", "excellent"]}
  - # excited
    {labels: {valence: 0.8, arousal: 0.8, dominance: 0.4}, texts: [
      "Wow, that's amazing!", "I'm so excited, I can't wait!", "Yes! We won!", "This is the best day of my life!",
      "I absolutely love it!", "You're brilliant, thank you so much!", "Congratulations, what fantastic news!",
      "The fans cheered wildly and danced in the streets.", "What a thrilling, spectacular ride!",
      "They burst out laughing with joy.", "I love you with all my heart.", "ecstatic", "triumph", "celebration"]}
  - # in command
    {labels: {valence: 0.2, arousal: 0.3, dominance: 0.8}, texts: [
      "I know exactly what I want.", "Cancel it now. That's my decision.", "We will get this done, whatever it takes.",
      "I'm in charge here.", "You can make a real difference, so act today.", "I am proud of what I have achieved.",
      "She took command and gave the orders.", "I'm confident that I can handle it.", "Listen carefully and do as I say.",
      "powerful", "determined", "leader"]}
  - # surprised
    {labels: {valence: 0.0, arousal: 0.7, dominance: -0.1}, texts: [
      "What? Really?", "Oh my God!", "Suddenly there was a loud bang.", "Quick, run!", "I can't believe it!", "Look out!"]}
  - # a problem, plainly stated
    {labels: {valence: -0.1}, texts: [
      "My card hasn't arrived yet.", "The payment was declined.", "I was charged twice for one order.",
      "I can't log in to my account.", "The app isn't working on my phone.", "Why was I charged a fee?",
      "My parcel is late, where is it?", "I forgot my password.", "I'd like a refund for a damaged item.",
      "The transfer still shows as pending.", "I lost my card.", "The amount on my bill is wrong.",
      "I don't recognise this transaction.", "I want to cancel my subscription.", "Why isn't the code accepted?",
      "The machine didn't give me my cash.", "The screen shows an error when I save.", "I have a headache and a cough.",
      "How long is this going to take to arrive?", "I tried again but the top-up failed. What should I do?",
      "Why can't I see my refund?", "What is going on with my delivery?", "I need help, my order is missing."]}
  - # neutral talk
    {texts: [
      "Hello.", "Hi, can you help me?", "Yes.", "No.", "Okay.", "No, that's all.", "No thanks.", "Yes, please go ahead.",
      "The second one.", "None of these.", "I don't know.", "I don't remember it.", "Goodbye.", "My name is Sam Taylor.",
      "Tuesday at 3 pm.", "It's 48213.", "What are your opening hours?", "How do I change my address?",
      "Book a table for four, please.", "What's the weather tomorrow?", "Could you repeat that?", "Actually, make it Friday.",
      "Can I speak to someone about my plan?", "What can you do?", "Are you a bot?", "Tell me a joke.",
      "Which one do you recommend?", "Sorry, I meant the other account.", "Is there anything else I need to do?",
      "Done, what's next?", "No, I don't need parking.", "What does that mean?", "Who made you?", "Never mind, I found it."]}
  - # neutral prose
    {labels: {arousal: -0.2}, texts: [
      "The meeting is on the second floor.", "The report has four sections.", "The road runs north along the river.",
      "He put the book on the table.", "The museum was built in 1902.", "Data were collected each month.",
      "The committee will publish its schedule in May.", "Buses leave from the main square.", "She looked out of the window.",
      "The term refers to a kind of contract.", "See the table below.", "The company has offices in three cities.",
      "Minister to visit Spain next week.", "They talked for a while and then went in.", "table", "process", "number"]}

# Urgency is told from these and from all the anchors above.
pace:
  - # in a hurry
    {labels: {urgency: 1}, texts: [
      "This is urgent.", "Quickly, please, I'm in a hurry.", "I need this done as soon as possible.",
      "My train leaves in five minutes!", "I'm running out of time.", "Be quick, I'm about to board.",
      "It can't wait, I need it straight away.", "I only have two minutes before my meeting.", "Fast, please, I'm at the till.",
      "The deadline is in an hour and I need an answer now.", "There's no time to explain, just do it.",
      "Hurry, the shop is about to close.", "I need my card unblocked immediately.", "Urgent: change my address today.",
      "I'm late already, so please be fast.", "My battery is about to die, quick.", "Send the code right away, the taxi is waiting.",
      "This is time-critical.", "Need the invoice asap.", "Please rush this, it's extremely pressing.",
      "They are closing the gate, I have seconds.", "Can you speed this up? I have to leave now.",
      "I need help this instant.", "Every minute counts here.", "Top priority: I need the order stopped before it ships tonight.",
      "I'm pressed for time.", "Make it snappy.", "We go live in ten minutes and I must have access now.",
      "Do it now, please, I can't wait any longer.", "Quick, where is my booking? The driver is outside."]}
  - # about time, and in no hurry
    {texts: [
      "How quickly does a transfer arrive?", "What time is it right now?", "Set a timer for five minutes.", "Quick question about my plan.",
      "When does my train leave?", "Do you offer express delivery?", "What is the deadline for returns?", "How fast is the connection?",
      "Whenever you get a moment, send me the invoice.", "It can wait until next week.", "I'd like to leave at ten tomorrow.",
      "How soon will my card get here?", "I have a meeting at noon today.", "How many minutes is the walk?"]}
