# What the memory plugin knows of the ways in which people speak of themselves. Patterns are regular expressions.

# A clause in which the speaker only owns what an order is about, as in "track my parcel". It tells nothing of them.
order: '(?i)^\W*(?!.*\b(?:i|im|we|me|us|is|are|was|were|has|have)\b)(?!(?:also|and|but|now|so)? ?(?:my|our)\b|\w+ed\b|remember|note)(?:\w+,? ){1,3}(?:my|our)\b'
# A clause that supposes something of the speaker, and does not state it.
supposes: '(?i)^\W*(?:(?:and|but|so|now|just|even|what|let''?s|let us),? )*(?:if|unless|suppos(?:e|ing)|imagine|assum(?:e|ing)|pretend|say|were|had|in case)\b[^,]{0,30}?\b(?:i|im|we|my|our)\b|\b(?:hypothetical(?:ly)?|i wish|as (?:if|though) (?:i|we)|if (?:i|we) (?:were|was|had))\b'
# A statement that takes the place of earlier ones on its subject.
supersedes: '(?i)\b(?:now(?:adays)?|these days|no longer|any ?more|instead|switched|changed|moved|gave up|given up|stopped|quit)\b'

# Requests to forget. `what` names the thing. If it is empty, the message before is meant.
forget:
  - '(?i)(?:^|[,:;] |\b(?:please|you|to|and|but|just|now|so|also|actually|ok|okay) )(?<!not to )(?<!if you )(?<!did you )(?<!n''t you )(?<!tend to )(?:forget|stop remembering|(?:do not|don''t) (?:remember|store|keep a (?:record|note) of))(?! (?:to|it)\b)(?P<what>(?: [^,;]*)?)'
  - '(?i)(?<!n''t )(?<!not )\b(?:delete|erase|remove|wipe|clear)(?P<what>(?: [^,;]*?)?) (?:from )?your memor(?:y|ies)'
  - '(?i)(?<!n''t )(?<!not )\b(?:delete|erase|remove|wipe)(?P<what> (?:what|all|everything|anything|the fact)(?: that)? (?:i|you)(?:''ve| have| just)? (?:said|told|mentioned|know|remember|am|live|have)\b[^,;]*)'
# A `what` that is plainly about memory, and not a request that is dropped. If it names nothing, all is meant.
of_memory: '(?i)^ (?:about )?(?:(?:everything|all) (?:about me|(?:that )?(?:i|you))|what you|me\b|(?:that|the fact that|what|where|who|how|when) (?:i|we|my|our)\b(?!(?:''ve| have)?(?: just)? (?:said|told you)$)|i\b)'
# A `what` that names a topic, and the question that a statement on it would answer.
topic: '(?i) (?:about )?(?:my|our) (?P<topic>[\w'' -]{1,40}?)(?: please| now| too| then)?'
topic_question: what is my {topic}?
# Any topic may be named. These only keep a statement that is plainly on one of them from being taken for another.
topics: [name, address, email, phone number, age, birthday, job, salary, health, illness, diet, family, pet, car, religion]
# Words of such a request that do not name the thing.
framing: >-
  hi hello ok okay sorry actually please thanks thank now said say told tell mentioned ever know remember stored fact thing part bit earlier before last
  message everything anything all info information details memory

# For when no model writes the reply. {text} stands for one memory or several, the newest first.
replies:
  recalled: "You told me: {text}"
  on_record: "I have this on record: {text}"
  forgotten: "I have forgotten that."
  nothing_to_forget: "I find nothing like that in what you have told me. Try the words that you used then."
