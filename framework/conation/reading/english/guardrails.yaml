# A guardrail whose rule opens with one of these phrases bans whatever the rule puts in quotation marks.
bans: |
  never|dont say|mention|write|use|call
  do not say|mention|write|use|call
