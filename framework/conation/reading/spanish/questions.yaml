# How a question is told when it has no question mark. These are regular expressions. Model-written.
opens_question: '(?i)\s*¿|\W*(?:qu[eé]|qui[eé]n(?:es)?|cu[aá]l(?:es)?|cu[aá]ndo|cu[aá]nt[oa]s?|c[oó]mo|a?d[oó]nde|por qu[eé]|a qu[eé]|puedo|se puede|dime|expl[ií]came|recu[eé]rdame)\b'
later_question: '(?i)¿|[,.;] (?:y |pero )?(?:qué|quién|cuál|cuándo|cuánt[oa]s?|cómo|dónde|por qué|puedo)\b'
polite_order: '(?i)\b(?:puedes|podr[ií]as?) (?!decir|explicar|recordar)'
