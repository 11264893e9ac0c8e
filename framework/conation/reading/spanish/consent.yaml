# What a plain yes is. The English file explains each key. Model-written.
emoji: {sí: 👍👌✅✔☑🆗💯, "no": ❌🚫⛔✖, "no, eso no me sirve": 👎, "no, esto no funciona": 😡😠🤬😤, gracias: 🙏😊🙂😀😃😁❤🎉}
idioms: '\b(?:no hay problema|sin problemas?|sin duda|cuanto antes|ahora mismo)\b'
# Without its accent, "sí" is also "if".
hedges: '\b(?:si (?:es|son|esta|hay|me|se|puede\w*|fuera)|siempre que|a menos|salvo|excepto|pero|aunque|mejor|en vez|en lugar|espera\w*|luego|despues|antes|manana|cuando|hasta|primero|todavia|quizas?|tal vez|creo|supongo|cuanto|como|cual|donde)\b'
limits: '\b(?:solo|solamente|o|no|nunca|ni|sin|otr[oa]s?)\b'
narrows: '\b(?:solo|solamente)\b'
redirects: '\b(?:en|a|con|por) (?:mi |su |una? )?(\w+)'
sequel: '(?:y )?(?:despues de eso|cuando termines|tambien (?:quiero|necesito))\b'
go_ahead: '\b(?:si+|sip|aja|vale|ok|dale|venga|claro|adelante|hazlo|procede|confirmo|de acuerdo|por supuesto|perfecto|(?:esta|es|todo) (?:bien|correcto))\b'
refusal: '\b(?:(?:ah|pues|mejor|ahora|todavia|claro que) )*(?:no+(?! (?:lo )?se\b)|nop|dejalo|olvidalo|para nada)\b'
courtesy: '\b(?:e+h+|e+m+|ah|pues|bueno|por favor(?= \w)|porfa|(?:muchas |mil )?gracias(?: por (?:tu|su|la) ayuda)?)\b'
harmless: el la lo los las un una mi mis me eso esto ese esa con de del que es todo todos quiero puedes hacerlo hagas ya ahora por favor
giving_in: '(?is)^.*\bpero (?=(?:bueno|vale)[,.!] )'
order: '\b(?:adelante|procede|confirmo|hazlo)\b'
restating: cambio cambios solicitud proceso datos correcto correctos proceda continue siga para en a y favor mismo misma
remark: '(?:es|son|me|estoy|eres|que|gracias)\b'
wish: '\b(?:quiero|necesito|prefiero|gustaria|gratis|nuev[oa])\b'
every: '\b(?:tod[oa]s?|amb[oa]s)\b'
again: '\b(?:otra vez|de nuevo|otr[oa]|un[oa] mas|repite\w*|reenvia\w*)\b'
thanks_for: '\bgracias (?:de nuevo|por .*)'
offers: '\b(?:quieres?|deseas?) que(?: te| le)?\b'
joins: ["y", luego]
asks: '\b(?:quieres?|deseas?|confirmas?|confirme|procedo|sigo|continuo|es correcto|estas? segur[oa]|te parece bien)\b'
asks_in_general: '\b(?:proced\w+|adelante|continu\w+|lo hag[oa]|confirmas?$|correcto|segur[oa]$|parece bien)\b'
asks_for_detail: '^(?:y )?(?:que|cual|cuando|donde|como|quien)\b|\bo (?!no\b)'
asks_otherwise: '^o\b|\b(?:algo mas|mantener|mantenga|en vez|en lugar|que no)\b'
rules_out: '\b(?:no (?:se )?pued\w+|no es posible|ya (?:esta|se|he|ha)|he \w+[ai]do|mantengo)\b(?! deshacer)'
synonyms:
  - cancel stop end cancelar cancele cancelo cancelación anular anule
  - modify update change cambiar cambie cambio modificar modifique actualizar actualice
  - book reservar reserve reservo
  - send enviar envíe envío
  - return refund devolver devuelva devolución reembolsar reembolse reembolso
samples:
  agrees: |
    desde luego, faltaría más, me parece bien, por mí bien, trato hecho, afirmativo, sin falta, tienes mi permiso, lo autorizo, lo apruebo
    estupendo, genial, fenomenal, eso es lo que quiero, sigue adelante, vamos allá, me vale, estoy conforme, totalmente, así está bien
  aside: |
    te lo agradezco, muy amable, eres un sol, qué alivio, buen día, hasta luego, perdona las molestias, gracias por la paciencia
    eso es todo, lo pedí por error, me has ayudado mucho, un saludo, lo tengo decidido, entiendo las condiciones, qué buen servicio
  refuses: |
    ni hablar, de ninguna manera, he cambiado de idea, prefiero que no, déjalo como está, no hace falta, me lo quedo, negativo
    me niego, no lo toques, ya no quiero, olvídate, ni de broma, me echo atrás, no me interesa, rechazado
  adds: |
    con tal de que sea gratis, la semana que viene, el lunes, un momento, déjame pensarlo, lo consulto con mi pareja, ya te diré
    dime el precio, explícame la comisión, corrige la dirección, cambia la fecha, el azul, a mi otra tarjeta, en principio, más o menos
    quiero una persona, tengo una duda, cancélalo, devuélvelo, ya veo, hola, es muy caro, lo hago yo, y también mi cuenta, era por preguntar
