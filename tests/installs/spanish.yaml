# Conversations with the agent of test_spanish.py. Model-written and model-labelled.
# With three examples a goal, a new request may get a menu. The turns within a task may not.
conversations:
  - name: a whole visit
    turns:
      - {user: "Hola, buenas tardes", expect: small_talk, assistant: "¡Hola! ¿Qué necesitas?"}
      - {user: "¿hablo con un bot?", expect: small_talk, assistant: "Sí, soy un asistente."}
      - {user: "quisiera una cita para mi gata", expect: [book, "ask:book"], assistant: "¿Qué día te viene bien?"}
      - {user: "el jueves por la mañana", expect: book, assistant: "¿Y tu nombre?"}
      - {user: "Rocío Paredes", expect: book, assistant: "Tengo hueco a las 10. ¿Lo reservo?"}
      - {user: "perdona, quería decir el viernes", expect: book, assistant: "El viernes a las 10. ¿Lo reservo?"}
      - {user: "sí, perfecto", expect: book, assistant: "Reservado."}
      - {user: "¿tengo que llevar la cartilla?", expect: book, assistant: "Sí, tráela."}
      - {user: "me cobraron dos veces la última visita", expect: [billing, "ask:billing"], assistant: "¿Cuál es el número de factura?"}
      - {user: "F-20931", expect: billing, assistant: "No la encuentro."}
      - {user: "ponme con alguien de la clínica", expect: handoff}
  - name: abandoning
    turns:
      - {user: "quiero pedir una cita", expect: book, assistant: "¿Para qué día?"}
      - {user: "nada, mejor olvídalo", expect: small_talk}
  - name: a bare cancel is no goal
    turns:
      - {user: "necesito hora con el veterinario", expect: [book, "ask:book"], assistant: "¿Para cuándo?"}
      - {user: "cancélalo", expect: small_talk}
  - name: a digression
    turns:
      - {user: "necesito más pastillas para mi perro", expect: [prescription, "ask:prescription"], assistant: "¿Cómo se llama tu perro?"}
      - {user: "¿a qué hora cierran hoy?", expect: [hours, "ask:hours"], assistant: "A las ocho."}
      - {user: "bueno, volvamos a las pastillas", expect: prescription}
  - name: an aside
    turns:
      - {user: "quiero reservar una consulta", expect: book, assistant: "¿Qué día?"}
      - {user: "¿quién ganó el mundial de 2010?", expect: handoff}
  - name: two requests
    turns:
      - {user: "quiero renovar la receta y también necesito una copia de la factura", all: [prescription, billing]}
  - turns: [{user: "no cancelen mi cita", expect: "not:cancel"}]
  - turns: [{user: "¿por qué anularon mi cita?", expect: "not:cancel"}]
  - turns: [{user: "por favor, anulen mi cita del martes", expect: [cancel, "ask:cancel"]}]
  - turns: [{user: "quiero hablar con el responsable, la factura está mal", expect: handoff}]
