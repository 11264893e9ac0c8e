# What a plain yes is, and whether a reply asked for one. The yes-words of wording.yaml count too.
# Patterns see lower-case words with single spaces between and no punctuation, so "don't" is "don t".
emoji: {"yes": 👍👌✅✔☑🆗💯, "no": ❌🚫⛔✖, "no, that did not help": 👎, "no, this is useless": 😡😠🤬😤, thanks: 🙏😊🙂😀😃😁❤🎉}
# Read as "it", since their words only look like hedges.
idioms: '\b(?:no (?:problem|worries|doubt|rush|hurry)|not a problem|no longer need(?:ed)?|(?:the only|(?:no|(?:aren t|don t (?:have|need)) any) other) (?:items?|things?|changes?|ones?)|keep an eye|(?:let me know )?if you need anything(?: else| more| further)?|(?:i think )?that s (?:all|everything)(?: for (?:now|today))?|nothing else|no (?:further|more) \w+|without (?:a )?doubt|can t wait|let me know (?:when|once) (?:it s|it is|that s) (?:done|complete)|(?:right|straight) away|as soon as (?:possible|you can))\b'
# A message with one of these is never a plain yes.
hedges: '\b(?:if|unless|provided that|providing|assuming|as long|so long|depend\w*|subject to|contingent|in case|on condition|pending (?:my|your|approval|a)|but|though|although|however|except|instead|rather|actually|wait|hold|hang|later|tomorrow|tonight|\w+(?<!to)day(?<!holiday)|weekend|after\w*|before|until|till|once|when\w*|soon|yet|maybe|perhaps|probably|possibly|might|guess|suppose|think|wonder\w*|how|why(?! not$)|whether|wrong|kidding|joking|(?:can|could|will|would|do|does|did|is|are|should) (?:i|you|we|there)|(?:yeah|ya) right|anyway|^(?:good)?bye|(?:you|he|she|they) (?:said|says?)(?= go|$| ye)|(?:fine|good|ok|okay) as (?:it )?is|(?:to be|make) sure$|(?:i m|i am|we re) (?:all )?(?:ok|okay|fine|good|alright)(?=$| thank))\b|^like i |^(?:ok|okay|yes|yeah) so (?:that|it|i|you)\b|^(?:(?:and|so|exactly|ok|okay|yes) )*(?:wh(?:at|o|ere)|is (?:it|that)|(?:will|does) (?:it|that))'
# Nor is one with one of these, unless it is followed by the same word as in the question.
limits: '\b(?:only|just(?! (?:go|do|get|proceed)\b)|or|not|no|never|nothing|for now|i \w+ed it$|(?<=n )t|dont|cant|wont|without|keep|leave|skip|next|first|different|other|another|half|weeks?|months?|hours?|minutes?)\b'
# Of those, these may stand in a clause that restates a long summary.
narrows: '\b(?:only|just)\b'
# In such a clause, a new word in this place is a new means, time or destination.
redirects: '\b(?:in|into|via|as|at|(?:to|on|with) (?=my|his|her|our|an? ))(?: ?(?:my|his|her|our|the|an?))? (\w+)'
# A later sentence that opens so begins the next request, and is no part of the answer.
sequel: '(?:and |oh )*(?:(?:once|after|when) (?:that|this|those|you ve|you have|it s|it is)(?: s| is)?(?: \w+){0,4} (?:done|updated|complete\w*|processed|taken care|confirmed|changed|sorted|finished|handled)|after that|(?:also|additionally|by the way|one (?:more|last) thing|(?:i|i d) also|while we re at it)(?!.*\b(?:(?<!at )it|sure|free|first|before|instead|if|unless|only)\b))\b'
# These agree wherever they stand in a clause.
go_ahead: '\b(?:y+e+s+|ye[ap]h?|yeh|yup|ya|yah|aye|uh ?huh|m+ ?hm+|ok(?:ay)?|ok(?:ey|ie)(?: dok(?:ey|ie))?|you bet(?:cha)?$|why not$|alrighty|kk?|sure$|alright|all right|go ahead|go for it|go on|proceed|(?:i|we) (?:confirm|agree|approve|accept)|confirm(?:ed|ing)|approved|agreed|(?<!will )(?<!ll )(?<!can )do (?:it|that|so)|please do|(?:sounds?|looks?|is|are|that s|it s|all) (?:\w+ly |all |the )?(?:good|great|fine|perfect|right|correct)|^(?:fine|perfect|great)(?= thank|$))\b'
refusal: '\b(?:(?:oh|um+|uh|hm+|actually|wait|please) )*(?:no+|n$|nope|nah|never ?mind|(?:please )?(?:don t|dont|do not)(?! know)|not (?:now|yet|today)|(?:absolutely|definitely|certainly) not|(?:keep|leave) (?:it|them))\b'
courtesy: '\b(?:u+m+|uh(?! ?huh)|e+r+m*|oh|ah|well|so|please(?= \w)|pls|plz|(?:many )?thanks?(?: you)?(?: (?:so|very) much| a lot)?(?: again)?(?: for (?:all )?(?:your|the) (?:help|assistance|patience))?|thx|ty|cheers|sir|ma am|mate)\b'
# Words that add nothing to a yes, besides those of the question.
harmless: >-
  i we you me my our your it its that this these those them the an of to for with and as is are am be both everything
  ll ve re like want would wish ready happy sure absolutely definitely certainly exactly indeed really totally please
  now immediately certain positive then details summary described listed outlined summarized mentioned said above fine good great perfect
# Words that are read through a slip of the finger.
mistyped: ["yes", yeah, okay, sure, please, ahead, confirm, proceed, thanks]
# A grumble that the user gives up. This pattern sees the message as it was typed.
giving_in: '(?is)^.*\bbut (?=(?:fine|ok(?:ay)?|all ?right)[,.!] )'
# An order in so many words. With one, these further words only restate the question.
order: '\b(?:go ahead|proceed|(?:i|we) confirm|(?:let s|please) do (?:it|that)|^do it)\b'
restating: >-
  all action step request process submit make complete finalize initiate start change update modification arrangement plan
  use using by from at on in back same have has get go going goes will can let two three okay correct right sounds covers
  one what which send issue put money item provided need understand discussed explicit confirmation give version difference
  continue confirm
# Beside an order, a statement that opens so is a remark, unless it has a wish.
remark: '(?:and |so |oh )?(?:i|we|it|that|this|they|you|thank|thanks|there|having|getting|\w+ing)\b'
wish: '\b(?:want|need|like|prefer|mean|meant|expect|assum\w+|must|should|sure|please|you (?:can|may|ll|will)|chang\w+|moved?|free|new|right$|(?:in|from|on|by) (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*)\b'
# A yes that is to every call, whichever it names.
every: '\b(?:all|both|everything)\b'
# The user asks for something to be done once more.
again: '\b(?:again|another|(?:one|once|\d+) more|the same|second (?:one|time)|try again|retry|redo|resend|repeat|twice)\b'
# These words speak of something that was done, and ask for nothing.
thanks_for: '\b(?:thanks?(?: you)?(?: again| for .*)|(?:the|my|your|that|this) \w+|\w+(?:ed|ing))\b'
# The agent's offer. What follows it, or follows one of the `joins`, must be the action itself.
offers: '\b(?:(?:shall|should|may|can) (?:i|we)|(?:would|do) you (?:still )?(?:like|want|wish)|want me to)(?: also)?\b'
joins: [and, then]
# A sentence of the agent's that asks for a yes, and one that does so without saying to what.
asks: '\b(?:(?:shall|should|may|can) (?:i|we)|(?:would|do) you (?:still )?(?:like|want|wish)|want me to|do you (?:give|agree|approve|authori\w+)|are you (?:sure|happy|ready|ok)|confirm|(?:reply|respond|say|type|answer)(?: with)?(?: a)? yes|let me know if|(?:is|are|does|do) .{0,40}(?:correct|right|ok|okay|good)|(?:ok(?:ay)?|^ready|^happy) to|^sounds? (?:good|right|ok|okay))\b'
asks_in_general: '\b(?:proceed|go ahead|continue|do (?:it|that|this|so)|(?:confirm|sure)$|confirm (?:if|that|the (?:details|following|above)|these|this|with|by)|yes|correct|(?:that|this|looks?|sounds?) (?:all )?(?:right|ok|okay|good))\b'
# A question that a yes does not answer, and one after which a yes may mean something else.
asks_for_detail: '^(?:and |so |also )?(?:wh(?:ich|at|en|ere|o|y)|how)\b|\b(?:confirm|know) (?:which|what)\b|\bor (?!no\b|not\b|let me|if\b)'
asks_otherwise: '^or\b|\b(?:anything else|keep|rather than|not to|(?:you|i) (?:don t|do not))\b'
# A sentence that speaks of a call in order to say that it will not be made, or has been.
rules_out: '\b(?:can ?not|can t|won t|unable|not (?:be|eligible|possible)|ineligible|before (?:i|we) can|already|(?:has|have|ve) been|i (?:have|ve) \w+ed|keep|kept|as is)\b(?! (?:be )?(?:undone|reversed))'
# A question may name a tool's action by any word of its line.
synonyms:
  - modify update change edit set switch replace upgrade downgrade add move
  - cancel stop end close terminate
  - delete remove erase
  - book reserve schedule reservation
  - send issue
  - pay transfer payment
  - exchange swap replace
# Clauses that agree, that are beside the point, that refuse, and that add something. Model-written.
samples:
  agrees: |
    by all means, be my guest, you bet, you got it, make it so, make it happen, let's do this, let's go, let's get it done
    works for me, that works, that suits me, fine by me, okay with me, good with me, I'm on board, I'm in, count me in
    you have my permission, you have my approval, you have the green light, I give my consent, I authorise it, permission granted
    affirmative, roger that, ten four, okey dokey, righto, yessir, yes indeedy, for sure, sure thing, hell yeah, heck yes, totally
    a hundred percent, most definitely, naturally, gladly, with pleasure, obviously, positive, I'm certain, I am quite sure
    spot on, precisely, that's the one, that's exactly it, you have it right, all in order, everything checks out, looks fine to me
    carry on, press on, fire away, crack on, get on with it, push it through, put it through, get it done, finalise it, move forward
    that would be great, that would be lovely, that will do nicely, I'd love that, it's a deal, deal, good to go, all set to go
    sounds like a plan, excellent, brilliant, wonderful, lovely, awesome, splendid, very well, that is what I want, I'm happy with that
    go right ahead, feel free, knock yourself out, I approve of that, that is acceptable, I accept the terms, my answer is yes
  aside: |
    I appreciate it, much appreciated, I really appreciate your help with this, thanks a million, thank you kindly, ta, much obliged
    you've been very helpful, you are a star, you are the best agent I have talked to, great service, you're very kind, you're a lifesaver
    thanks for sorting this out, thanks for being so patient, thank you for your quick help, thanks for explaining, I'm grateful
    have a nice day, have a good one, take care, goodbye, sorry for the trouble, sorry about the confusion, apologies for the hassle
    that's a relief, what a relief, that makes my day, that helps a lot, that will make a big difference, I'm glad to hear it, phew
    that's all I need, that is all for today, that's everything, I look forward to it, I'll watch for the email, mate, my friend, sir
    I ordered it by mistake, it was my mistake, I bought it by accident, it's useless to me, I have made up my mind, I've decided
    I understand the terms, I am aware of the fee, I know it is final, I understand the price difference, it's a shame, that's a pity
    I ordered those things by mistake, we bought them in error, I have no use for it, it did not suit me, it arrived broken, I'm moving house
    I'm glad you found it, I'm pleased with that, that's a lot of money, that refund will really help, I'm excited to get it, I can't thank you enough
    I will follow the instructions, I'll do as you say, I'll look out for the confirmation, let me know when it is finished, keep me posted
    I'm ready to be done with this, I hope it arrives safely, this has been a long day, glad that is settled, you have been so patient with me
  refuses: |
    no way, no thanks, not a chance, negative, forget it, forget about it, scrap that, scratch that, drop it, abort, call it off, stop
    I changed my mind, I've had second thoughts, I'd rather not, better not, let's not, I decline, I refuse, I do not consent, I'll pass
    leave it as it is, leave things alone, I want to keep it, I'll keep it after all, don't bother, don't touch it, do nothing, hands off
    not any more, not interested, not at the moment, on second thought no, that's not what I want, that is wrong, I disagree, denied
    over my dead body, under no circumstances, by no means, out of the question, uh uh, nuh uh, back out, undo that, I take it back
  adds: |
    on condition that it's free, provided there is no fee, subject to approval, pending my wife's okay, so long as I get my money back
    in a week, on Monday, at the end of the month, in a bit, in a minute, some other time, eventually, one day, come spring, this evening
    give me a second, one moment, bear with me, let me check, let me sleep on it, let me ask my husband, I need to talk to my boss
    I'll get back to you, I'll let you know, I'll decide soon, I'm still deciding, I'm on the fence, I'm torn, I'm unsure, I need more time
    just asking, just curious, just looking, hypothetically, in theory, in principle, I'm considering it, kind of, sort of, more or less
    tell me the price, tell me more, explain the fee, show me the details, remind me of the total, I need to know the cost, read it back
    correct the address, fix the date, change the amount, make it two, make it the blue one, use my credit card, send it to my office
    refund it to my gift card, put it on PayPal, the cheaper one, the second one, just the shoes, minus the lamp, part of it, the larger size
    and the rest too, all my orders, add a bag, also close my account, and waive the fee, with a full refund, for free, at the old price
    get me a person, I want a manager, call me, where is my parcel, I have a question, one more thing, my card was stolen, track it
    cancel it, book it, return it, exchange it, pause it, postpone it, reschedule it, downgrade me, check the status, double check that
    I see, I hear you, interesting, noted, I got your message, hello, are you there, hmm, huh, sorry, pardon, come again, I'm confused
    that's expensive, that's too much, that seems high, that is a different order, the name is misspelt, the total looks off, as if, dream on
    I'll do it myself, I did it already, my son will decide, he said yes, I said yes by mistake, I meant the jacket, I was going to, good question
    I can handle it, leave it to me, I will take care of it, I must go now, I have to run, go and have a look, go ahead and look it up, some of them
    right after payday, sure hope it is free, fine print worries me, good morning, okay so here is the thing, yes and no, I am lost, it is late
