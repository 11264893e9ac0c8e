# The closed parts of the language. All else is learned from the sentences beside this file.
# Under `picks`, patterns see lower-case words with single spaces between and no punctuation, so "don't" is "don t".
# {yes}, {polite} and {lead_in} stand for those patterns.
dictionary: en  # of pyspellchecker, by which typos are told from rare words; null corrects nothing
clause_break: '[,;.!?\n]+|\s[-\u2013\u2014]\s|\b(?:and|but|also|plus|then|as well as)\b'
further_request: '\b(?:and|also|plus|too|as well|another|other|second|secondly|then|while)\b'
negation: 'n[''\u2019]t\b|\b(?:not|no|never|dont|didnt|doesnt|wont|without|rather than|instead of)\b'
refers_back: '\b(?:this|that|these|those|they|them|their|else|other|another|instead)\b'
# Words for whoever might take over. Without one, "talk to a trainer" is the goal that it sounds like.
someone: '\b(?:humans?|person|people|some(?:one|body)|any(?:one|body)|agents?|operator|rep|representative|advis[eo]r|manager|supervisor|boss|staff|colleague|employee|team|support|service|department|bots?|escalat\w+|(?:call|ring|phone) me)\b'
# The group is what is denied in "it isn't lost, it's damaged".
contrast: '((?:\b(?:is|was|are|were|has|have)n[''\u2019]?t|\bnot) [^,;.!?]{2,30}?)(?=\s*[,;.\u2013\u2014-]?\s+(?:it[''\u2019]?s|it (?:is|was|has)|they[''\u2019]?re|they (?:are|were)|but)\b)'
hesitation: '\b(?:u+[mh]+|uhm|e+rm+|(?-i:er)|a+h+m+)\b[,.]* ?'  # fillers in speech, which are left out
picks:
  places:
    - [first, one, 1st, former, top]
    - [second, two, 2nd]
    - [third, three, 3rd]
    - [fourth, four, 4th]
    - [fifth, five, 5th]
    - [sixth, six, 6th]
    - [seventh, seven, 7th]
    - [eighth, eight, 8th]
    - [ninth, nine, 9th]
    - [tenth, ten, 10th]
  last: [last, latter, bottom]
  fillers: [a, an, the, my, it, that, this, one, option, do, please, yet, now]
  negations: ["no", not, t, never]
  reversals: [stop, cancel, disable, "off", end]
  "yes": >-
    y|yes|yeah|yea|yep|yup|sure|ok|okay|right|correct|exactly|indeed|please|i do|i am|it is|that s (?:it|right|correct)|absolutely|definitely|certainly|of course|sure thing|go ahead|do it|sounds (?:good|right)|i (?:think|guess|believe) so|confirm(?:ed)?
  polite: '(?: (?:please|pls|thanks|thank you))*'
  lead_in: '(?:(?:{yes}|no|i|d|meant?|want|like|choose|pick|think|it|s|is|was|just|the|option|number) ){0,6}'
  place: '{lead_in}(\w+)(?: (?:one|option))?{polite}'
  numbered: '\d+|(?:the|option|number) .+'
  part_of_name: '{lead_in}(?:(?:my|an?) )?(?=.*\w{3})(.+?)(?: (?:one|option))?{polite}'
  agree: '{yes}(?: (?:{yes}|that one|that is \w+|thanks|thank you)){0,4}|that one{polite}'
  agree_and_more: '(?:yes|yeah|yep|yup|sure|correct(?! me)|exactly) (?!.*\b(?:but|no|not|don t|dont|actually|wait)\b)'
  opens_with_yes: '(?!please){yes}\b'
  refuse: >-
    (?:(?:oh|ok|um+|hell|god|yeah|wait|sorry|actually) )*(?!no (?:one \w+|idea|longer))(?:(?:n|no way|no|nope|nah|wrong|neither|none|something else|i (?:don t|dont) think so|(?:absolutely|definitely|certainly|of course|probably) not|please don t$|i d rather not$|not (?:yet|now|really|quite|that|those|these|at all|what i (?:meant|asked|said|want(?:ed)?))|that s (?:not (?:it|right|what i (?:meant|asked|said))|wrong))(?: of (?:these|those|them|the above))?(?: one)?{polite}(?: |$))+(?:(?:i meant?|actually|sorry)(?: |$))*
  denial: >-
    (?:(?:no|oh|please|wait|actually|i|d|rather|it|that|s|is|was) )*(?:not|never|isn t|wasn t|don ?t|do not)(?: want(?: you)?(?: to)?)?\b(.*)
  forbids: >-
    (?:(?:no|nope|oh|please|wait|actually|never ?mind) ){0,4}(?:(?:don ?t|do not) (?!know|have|remember|recogni|see|think|understand)|i (?:don ?t|do not) want (?:you )?to)
  denied_reply: '\b(?:not|no|t) (?:an? |the |my )?'
  every: '(?:{yes} )?(?:(?:i (?:need|want|mean)|do) )?(?:(?P<two>both)|all)(?: (?:of )?(?:them|these|those|three|the above))?(?: actually| really)?{polite}'
  either: 'either(?: of (?:them|these|those))?{polite}'
  unsure: >-
    (?:i m |i am )?not sure|(?:i )?(?:don t|dont|do not) know|idk|dunno|no idea|maybe|huh|hm+|what(?: do you mean)?|i (?:don t|dont) understand
