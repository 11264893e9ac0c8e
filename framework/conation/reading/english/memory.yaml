# The words that the memory plugin knows. Patterns are regular expressions, and <name> stands for one of `parts`.
stemmer: english  # a Snowball language
stop_words: >-
  a an the and or but if of at by for with about to from in on is are was were be been being am do does did has have had
  i me my we our you your he him his she her it its they them their this that these those what which who whom when where
  why how s t m re ve d ll so as than too very can will would just not no there some any
parts:
  I: '(?P<who>i|we|the user|user|(?:my |our )?(?!(?:he|she|they|it|you)\b)\w+)'
  be: '(?:''m|''re| am| are| is)'
  have: '(?:''ve| have| has)?'
  thing: '([\w -]+?)(?= (?:with|but|and|at|in|on|for|is|are|any ?more|yet|now|only|customer|user|member)\b|[^\w -]|$)'
  weekday: '(?:mon|tues|wednes|thurs|fri|satur|sun)day'
  month: 'jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?'
  time: '\b(?:tomorrow|tonight|ago|last|next|recently|week(?:end|s)?|months?|years?|\d{4}|today|yesterday|<weekday>)\b'

speaker: '(?i)\b(?:i|im|my|me|mine|we|our|us)\b'
listener: '\byour?\b'
request: '(?i)\b(?:please|help|need|want|would like|i''d like|(?:can|could) you|tell me|how)\b'
before_question: '(?i)(?:[,;]| [-\u2013\u2014]) (?:so |and |but )?(?=(?:wh(?:at|o|en|ere|y|ich)|how|any|please|(?:can|could|would|should|do|is|are) (?:you|i|we|there|it))\b)'
refers_back: '(?i)^\W*(?:and|what about|how about)\b|\b(?:it|its|that|they|them|their|those|either|both|he|him|his|she|her)\b|\bones?\W*$'
recollects: '(?i)\b(?:earlier|before|previous(?:ly)?|last (?:time|week)|yesterday|usual|already|you re(?:member|call)|remind me wh|(?:i|we) (?:say|said|gave|give|told|tell you|mention|sent|chose|picked|discussed))'
asks_to_remember: '(?i)\b(?:(?<!you )remember|note that|in mind|forget that|from now on|in future|prefer|always|never|usually)\b'
time_word: '<time>'
asks_when: '(?i)\b(?:^\W*when|how long|what (?:year|month|day|date|time))\b'
asks_of_the_past: '(?i)\b(?:before|used? to|previous(?:ly)?|former(?:ly)?|(?<!how )old|did|was)\b'
# The commit gate counts these. Keep their number and order, as stored episodes hold the counts.
padding: '\b(?:that|it|so|really)\b'
counted: ['\wed\b', '\ban?\b', '\bmy\b']

# The stretch of time that a query names.
months: [jan, feb, mar, apr, may, jun, jul, aug, sep, oct, nov, dec]
date: '\b(?:(?P<lead>in|of|during|last|early|late|mid)[ -])?(?:(?P<before>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?P<month><month>)\b\.?(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>\d{4})\b)?'
year: '\b(?:in|during|of) ((?:19|20)\d\d)\b'
days_back:
  today: [1, 0]
  yesterday: [2, 0.5]
  this week: [7, 0]
  last week: [14, 3]
  this month: [31, 0]
  last month: [62, 14]
  last year: [730, 180]

# What a fact says of the goals. The group is what the user has, or has not.
has: '\b(?:(?:i|we)(?:''ve)?(?: only| just)? (?:have(?: got)?|got|own|use|hold)|(?:i am|i''m|we are|we''re) (?:on|an?)|my|our) (?:only )?<thing>'
lacks: '\b(?:(?:do not|don''?t|no longer|never) (?:have|had|own|use|hold)|haven''?t got|(?:have|got|own) no|not (?:on|an?)) <thing>'
acquires: '\b(?:apply|open|new|buy|order|join|add|get|start|sign up|register|switch|upgrade)\b'

# Statements that may replace one another. These patterns see lower case.
claims:
  contractions: {"n't": " not", "'m": " am", "'re": " are", "'ve": " have"}
  emphasis: '\b(?:the|really|actually|indeed)\b|[,.!](?= )'
  filler: '(?i)\b(?:actually|now|currently|just|recently|these days|nowadays|really|any ?more|still|new(?! (?-i:[A-Z]))|current|(?<=\w )(?:last|this) (?:week|month|year)(?=\W*$))\b'
  several: '[,;?\uff1f\u061f\u037e]| (?:and|but|with|because|also|too|if|when|until|as well)\b| (?:in (?:19|20)\d\d|ago|as a (?:child|kid))\b'
  change: '\b(?:actually|now|changed|moved)\b'
  unit: '\d (?![ap]\.?m\b|o''clock|at |on |of )([a-z]+)'
  day: '<weekday>'
  stance: '<I><be>? (?P<negation>(?:no longer|don''t|do not|doesn''t|does not|not) )?(?P<matter>.+)'
  # `value` is a name, a moment, a detail (a name or a number), a word (those or any other) or anything.
  # Of what people may have several of, only a statement that speaks of a change replaces an earlier one.
  rules:
    - {topic: home, value: name, pattern: '<I>(?: lives? in|<be> (?:living|based) in|<have> (?:moved|relocated) to) (?P<value>.+)'}
    - {topic: employer, value: name, pattern: '<I>(?: works?|<be> working|<have> started working) (?:at|for) (?P<value>.+)'}
    - {topic: job, value: anything, pattern: '<I>(?: works?|<be> working) as (?P<value>.+)'}
    - {topic: age, value: anything, pattern: '<I><be> (?P<value>\d+) years old'}
    - topic: detail
      value: detail
      pattern: >-
        (?P<who>(?:my|our) (?:(?:home|work|first|last|full|e-?mail|delivery|billing|mobile|shoe|job) )?(?:name|address|e-?mail|(?:phone|mobile|telephone)(?: number)?|postcode|zip code|birthday|age|job|title|employer|manager|boss|doctor|dentist|plan|budget|time ?zone|language|username|size|city|currency)) (?:is|has changed to) (?P<value>.+)
    - {topic: taste, value: word, pattern: '(?P<who>(?:my|our) (?:favou?rite|preferred) [\w ]{1,30}?) is (?P<value>.+)'}
    - topic: when
      value: moment
      may_be_several: true
      pattern: '(?P<who>(?:the|my|our) [\w'' ]{1,40}?) (?:is|(?:has |was )?(?:moved|changed) to) (?P<value>(?:at |on |in |by |for )?(?:[$£€]?\d|<weekday>\b).*)'
    - {topic: detail, value: detail, may_be_several: true, pattern: '(?P<who>(?:my|our) [\w'' ]{1,40}?) (?:is|has changed to) (?P<value>.+)'}
