# The kinds of message on which a procedure may branch, with the words that show each. Model-written.
words:
  greets: hola buenas buenos saludos
  thanks: gracias agradezco
  says goodbye: adiós chao chau
  changes something: mejor realidad cambiar cambia otro otra espera
  cannot say: olvidé olvidado recuerdo acuerdo
  asks for something: necesito quiero quisiera gustaría reservar ayuda busco dime envía
  gives a name: nombre llamo
  gives a day: lunes martes miércoles jueves viernes sábado domingo hoy mañana
  gives a time: mediodía medianoche tarde noche madrugada
ignored: [de acuerdo, por la mañana, buenas tardes, buenas noches]
