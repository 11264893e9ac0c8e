# What the agent says wherever its own config has no wording. Model-written.
replies:
  handoff: Lo siento, no puedo ayudarte con eso por aquí.
  person: Por supuesto. Te paso con una persona.
  unreachable: Lo siento, ahora mismo no he podido contactar con una persona. Inténtalo de nuevo en un momento.
  emergency: Si alguien está en peligro, llama ahora a los servicios de emergencia.
  failing: Siento no haber podido ayudarte. Le paso tu caso a una persona.
  forbidden: No puedo ocuparme de eso, así que se lo paso a una persona.
  held: Una persona lleva ahora esta conversación y te responderá aquí.
  understood: "Entiendo que se trata de esto: {goal}."
  nothing_found: No tengo respuesta para eso.
  nothing_more: No tengo nada que añadir a mi última respuesta. Si no te sirve, pídeme hablar con una persona.
  noted: Gracias, lo tendré en cuenta.
  pending: "También preguntaste por esto: {goals}. ¿Seguimos con ello?"
  confirm: "Solo para confirmar, ¿te refieres a esto: {option}?"
  consent: "Solo para confirmar, ¿sigo adelante con esto?\n{calls}"
  menu: "¿A cuál de estas opciones te refieres?\n{options}\nSi no es ninguna, dímelo."
  refused: Lo siento, no puedo ayudarte con eso.
  empty: Solo puedo leer texto. ¿Puedes escribir lo que necesitas?
  error: Lo siento, algo ha fallado. Inténtalo de nuevo, por favor.
small_talk:
  greeting: ¡Hola! ¿En qué puedo ayudarte?
  thanks: ¡De nada!
  farewell: ¡Hasta pronto!
  assent: ¿Puedo ayudarte en algo más?
  stop: De acuerdo, lo dejamos.
  waiting: Tómate tu tiempo.
  identity: Soy un asistente automático. Puedes pedirme hablar con una persona cuando quieras.
  abilities: "Puedo ayudarte con cosas como estas: {goals}."
  opening: Claro. ¿En qué puedo ayudarte?
