# A guardrail whose rule opens with one of these phrases bans whatever the rule puts in quotation marks.
# The English ones stay, since a Spanish agent's rules may be written in either language.
bans: |
  nunca|no|jamas digas|menciones|escribas|uses|llames|decir|mencionar|escribir|usar
  never|dont say|mention|write|use|call
  do not say|mention|write|use|call
calls: '(?i)\W*(?:nunca|no|jam[aá]s|never|do not|don.?t) (?:llames(?: a)?|llamar(?: a)?|uses|usar|ejecutes|call|use|run) (?:la herramienta |the )?'
