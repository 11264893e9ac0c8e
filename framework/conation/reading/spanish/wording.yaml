# The closed parts of Spanish. Model-written. The English file explains the keys.
# Under `picks`, patterns see lower-case words with no accents and no punctuation, so "Sí, señor" is "si senor".
dictionary: null  # pyspellchecker's Spanish list lacks most inflected forms, which would be "corrected"
clause_break: '[,;.!?¿¡\n]+|\s[-\u2013\u2014]\s|\b(?:y|pero|sino|tambi[eé]n|adem[aá]s|luego)\b'
further_request: '\b(?:y|tambi[eé]n|adem[aá]s|otra|otro|segundo|luego|de paso|aparte)\b'
negation: '\b(?:no|ni|nunca|jam[aá]s|tampoco|sin|en vez de|en lugar de)\b'
contrast: '(\bno (?:es|est[aá]|era|fue) [^,;.!?]{2,30}?)(?=\s*[,;.]\s+(?:es|est[aá]|era|fue)\b|,?\s+sino\b)'
hesitation: '\b(?:e+h+|e+m+)\b[,.]+ ?'  # fillers in speech, which are left out
picks:
  places:
    - [primero, primera, primer, uno]
    - [segundo, segunda, dos]
    - [tercero, tercera, tercer, tres]
    - [cuarto, cuarta, cuatro]
    - [quinto, quinta, cinco]
    - [sexto, sexta, seis]
    - [septimo, septima, siete]
    - [octavo, octava, ocho]
    - [noveno, novena, nueve]
    - [decimo, decima, diez]
  last: [ultimo, ultima]
  fillers: [el, la, lo, los, las, un, una, mi, tu, su, de, eso, esa, ese, opcion, por, favor, ahora, todavia]
  negations: ["no", ni, nunca]
  reversals: [parar, cancelar, anular, desactivar, baja]
  "yes": >-
    s|si|sip|claro(?: que si)?|vale|ok|dale|correcto|exacto|eso(?: es| mismo)?|asi es|de acuerdo|por supuesto|adelante|hazlo|creo que si|confirmo|por favor
  polite: '(?: (?:por favor|porfa|gracias|muchas gracias))*'
  lead_in: '(?:(?:{yes}|no(?! es | era | quiero | me )|pues|quiero|queria|decir|elijo|prefiero|me|refiero|a|es|era|el|la|lo|del?|opcion|numero) ){0,6}'
  place: '{lead_in}(\w+)(?: opcion)?{polite}'
  numbered: '\d+|(?:el|la|opcion|numero) .+'
  part_of_name: '{lead_in}(?:(?:mi|una?) )?(?=.*\w{3})(.+?){polite}'
  agree: '{yes}(?: (?:{yes}|esa|ese|gracias)){0,4}|es[ae]{polite}'
  # Without its accent, "sí" is also "if".
  agree_and_more: '(?:si(?= (?:quiero|necesito|eso|por favor)\b)|claro|correcto|exacto) (?!.*\b(?:pero|no|espera)\b)'
  opens_with_yes: '(?!por favor){yes}\b'
  # "No" also negates a verb, as in "no puedo entrar", which refuses nothing.
  refuse: >-
    (?:(?:ah|pues|perdon|espera) )*(?:(?:no es eso|eso no|claro que no|creo que no|todavia no|ahora no|mejor no|para nada|otra cosa|ningun[oa]|nop|n|no(?= (?:no|gracias|por favor|ningun[oa]|otra cosa|eso no|queria decir|me refiero|mejor)\b|$))(?: de (?:es[oa]s|est[oa]s|ell[oa]s|l[oa]s (?:dos|tres|anteriores)))?{polite}(?: |$))+(?:(?:queria decir|me refiero a|mejor)(?: |$))*
  denial: '(?:(?:no|por favor|espera) )*(?:no|nunca)(?: (?:quiero|es|era|me refiero a))?\b(.*)'
  forbids: '(?:(?:no|por favor|espera) ){0,4}no (?:quiero que|(?:me )?l[oa]s? (?!se\b|tengo|recuerdo|entiendo|veo|encuentro))'
  denied_reply: '\b(?:no|ni) (?:es |soy |tengo )?(?:una? |el |la |mi )?'
  every: '(?:{yes} )?(?:(?:quiero|necesito) )?(?:amb[oa]s|l[oa]s (?:dos|tres)|tod[oa]s?)(?: (?:cosas|opciones))?{polite}'
  either: 'cualquiera(?: de (?:l[oa]s dos|ell[oa]s))?{polite}'
  unsure: 'no (?:lo )?se|no estoy segur[oa]|ni idea|quizas?|tal vez|a lo mejor|que|como|eh|m+|no (?:te )?entiendo'
