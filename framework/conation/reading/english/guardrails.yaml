# A guardrail whose rule opens with one of these phrases bans whatever the rule puts in quotation marks.
bans: |
  never|dont say|mention|write|use|call
  do not say|mention|write|use|call
# A rule that opens so bans the tools that it names, with or without quotation marks.
calls: '(?i)\W*(?:you )?(?:never|(?:do|must|may|should) (?:not|never)|don.?t)(?: ever)? (?:call|use|run|invoke|execute) (?:the )?(?:tool )?'
