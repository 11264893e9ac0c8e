# How a question is told when it has no question mark. These are regular expressions.
opens_question: '(?i)\W*(?:wh(?:at|o|om|ose|en|ere|y|ich)|whats|how|is|are|am|was|were|do(?! not)|does|did|can(?![''’])|could|should|would|will|tell me|remind me|explain)\b'
later_question: '(?i)[,.;] (?:and |but |so )?(?:(?:wh(?:at|en|ere|y)|how(?: \w+)?) (?:do|does|is|are|can|should)|(?:am|can|do|will) (?:i|we|you)|(?:is|are|does) \w+ \w+)\b'
polite_order: '(?i)\b(?:can|could|would|will) you (?!(?:please )?(?:tell|explain|remind))'
