# Small help centres, with questions that a section answers and questions that none does. Model-written and model-labelled.
# A section is its text, then its questions. "a | b" is the question b, asked after a.
gym:
  Membership:
    Joining fee:
      - There is a one-off fee of £20 when you join. It is waived in January.
      - is there a sign-up charge; what do I pay up front; How much is the joining fee? | is it ever waived?
    Freezing:
      - You can freeze your membership for up to three months a year, for £5 a month.
      - can I pause my membership while I'm travelling; I broke my leg so can I put things on hold; Can I freeze my membership? | for how long?
    Notice:
      - Give us one calendar month's notice in writing to end your membership.
      - how much warning do you need if I quit; what's the notice period
    Students:
      - Students with a valid card get 25% off every plan.
      - do you do a discount for uni students; I'm at college so is it cheaper for me?
    Guests:
      - Premium members may bring one guest on each visit. A day pass for anyone else is £12.
      - can my friend come along with me; how much is a day pass; Can I bring a guest? | and what would she pay otherwise?
  Facilities:
    Pool:
      - The 25 metre pool is heated to 28 degrees. Swimming caps must be worn.
      - how warm is the water; do I need a hat to swim; Is there a pool? | how long is it?
    Lockers:
      - Bring your own padlock or buy one at reception for £4. Lockers are emptied every night.
      - where can I leave my stuff; can I keep my bag in a locker overnight
    Opening times:
      - We open from 6 am to 10 pm on weekdays and from 8 am to 8 pm at weekends.
      - when do you close on sunday; what time can I get in before work; are you open late
    Towels:
      - Towels can be hired for £1.
      - do you provide towels
    Children:
      - Members must be 16 or older. The creche takes children from six months to five years.
      - is there childcare; can my 14 year old join; what's the minimum age
    Classes:
      - Book yoga, spin and circuits in the app up to a week ahead. Missing a booked class costs £3.
      - what happens if I don't turn up to spin; how far in advance can I reserve a class; do you run yoga
  unanswered: >-
    is there a sauna; do you have squash courts; how much is a personal trainer;
    is there a car park; can I pay by cheque; do you sell protein powder;
    is the building wheelchair accessible; what brand are the treadmills; do you offer a corporate rate;
    can I transfer my membership to my brother; who won the world cup; what's the weather tomorrow;
    how do I lose weight fast; recommend me a film; are you hiring;
    Is there a pool? | is there a lifeguard?; Can I freeze my membership? | what's the capital of Peru?; do you have wifi
shop:
  Delivery:
    Costs:
      - Standard delivery is £3.95 and free on orders over £50. Next-day delivery is £6.95.
      - how much is postage; is shipping free; can I get it by tomorrow
    Abroad:
      - We ship to the EU, the USA and Australia. Customs duties are paid by the recipient.
      - do you send things to Germany; who pays import tax; Do you ship abroad? | to America too?
    Missed deliveries:
      - If nobody is home, the courier tries twice more and then returns the parcel to us.
      - what if I'm out when it comes; will the driver come back if I miss him
    Collection:
      - Orders can be collected from any store after two hours and are held for seven days.
      - can I pick it up myself; how long do you keep click and collect orders
  Returns:
    Returning an item:
      - Unworn items can be returned within 30 days with the prepaid label. Earrings and swimwear cannot be returned.
      - what's your returns policy; can I send back a bikini; do I pay to return something; How long do I have to return things? | does that go for earrings?
    Refunds:
      - Refunds go to the original payment method within five working days.
      - when will I see my money; how long does a refund take
    Warranty:
      - Watches and bags are guaranteed against faults for two years.
      - my watch stopped after a year so am I covered; how long is the guarantee
  Paying:
    Payment methods:
      - We accept Visa, Mastercard, PayPal and Klarna, but not American Express.
      - do you take amex; how can I pay; can I use paypal
    Gift cards:
      - Gift cards are sold from £10 to £200 and expire after 24 months.
      - do vouchers run out; Do you sell gift cards? | do they expire?
    Price matching:
      - If you find the same item cheaper within 14 days, we refund the difference.
      - I saw it for less somewhere else; do you price match
    Sizes:
      - Our clothes run from size 6 to 24. Shoes come in half sizes.
      - do you stock plus sizes; what's the biggest size you do
  unanswered: >-
    do you gift wrap; where are your clothes made; is there a loyalty scheme;
    do you offer a student discount; can I get a VAT invoice; when is the next sale;
    do you do alterations; is your leather vegan; how do I wash a wool jumper;
    can I order by phone; who is your CEO; what's 17 times 3;
    book me a table for two; how tall is Everest; tell me a joke;
    How much is delivery? | which courier do you use?; Do you sell gift cards? | will it rain today?; are dogs allowed in your stores
software:
  Plans:
    Free plan:
      - The free plan includes three projects and 2 GB of storage.
      - what do I get without paying; how many projects can I have for free; Tell me about the free plan | how much space is there?
    Trial:
      - Every paid plan starts with a 14-day trial. No card is needed.
      - can I try it first; do I have to enter a credit card for the trial
    Annual billing:
      - Paying yearly saves 20% compared with paying monthly.
      - is it cheaper if I pay for twelve months; is there an annual discount
    Charities:
      - Registered non-profits and schools get the Team plan at half price.
      - we're a charity so do we get anything off; pricing for education?
  Security:
    Two-factor authentication:
      - Turn on two-factor authentication under Settings, Security. We support authenticator apps and hardware keys.
      - how do I set up 2FA; can I use a yubikey; Do you have two-factor authentication? | where do I turn it on?
    Data location:
      - Data is stored in Frankfurt and is encrypted at rest.
      - where are your servers; does my data stay in Europe
    Backups:
      - Deleted files stay in the bin for 30 days. We take a backup every night.
      - can I get back something I removed by mistake; how often do you back up
    Single sign-on:
      - SAML single sign-on with Okta or Azure AD is part of the Enterprise plan.
      - do you support SSO; Does it work with Okta? | on which plan?
  Using it:
    Export:
      - Any project can be downloaded as CSV or JSON from its menu.
      - how do I get my data out; can I save a project as a spreadsheet
    API limits:
      - The API allows 600 requests a minute for each token.
      - what's the rate limit; how many calls can I make
    Mobile:
      - There are apps for iOS and Android. Both work offline.
      - is there an iphone version; can I use it with no internet
  unanswered: >-
    is there a dark mode; do you integrate with Slack; are you HIPAA compliant;
    can I self-host it; what's your uptime guarantee; is it available in Spanish;
    can I use my own domain; do you have Gantt charts; is there an affiliate programme;
    how do I change my avatar; what's a good pasta recipe; who wrote Hamlet;
    what time is it in Tokyo; how do I fix my printer; should I buy bitcoin;
    Is there an API? | does it have webhooks?; Is there a trial? | how far away is the moon?; can I pay by bank transfer
rooms:
  Garden Room:
    About:
      - The Garden Room is on the ground floor and opens onto the lawn.
      - tell me about the Garden Room; Is the Loft any good? | what about the Garden Room?
    Rate:
      - A night costs £110.
      - Tell me about the Garden Room | what's it cost per night?; how much is the garden room
    Beds:
      - It has one double bed and sleeps two.
      - What's the Garden Room like? | how many people can stay there?
  Loft:
    About:
      - The Loft is under the roof, with views of the harbour.
      - I'm interested in the Loft; which room has a view of the sea
    Rate:
      - A night costs £160.
      - I'm interested in the Loft | and the price?; How much is the Garden Room? | and the Loft?
    Beds:
      - It has a king bed and a sofa bed and sleeps four.
      - Describe the Loft | what beds does it have?; how many does the loft sleep
  Coach House:
    About:
      - The Coach House is a separate cottage with its own kitchen.
      - is there anywhere I can cook for myself
    Rate:
      - A night costs £210.
      - What is the Coach House? | how much is that?; Tell me about the Coach House | nightly rate?
    Beds:
      - It has three bedrooms and sleeps six.
      - Is the Coach House nice? | is it big enough for five?; How much is the Coach House? | how many bedrooms
  Snug:
    About:
      - The Snug is our smallest room, next to the library.
      - what's your smallest room
    Rate:
      - A night costs £75.
      - Tell me about the Snug | is it expensive?; Do you have the Snug? | what would I pay?
    Beds:
      - It has one single bed.
      - What is the Snug? | which size is the bed?
  unanswered: >-
    Tell me about the Loft | is there air conditioning?; do you serve breakfast; is there an airport shuttle;
    Tell me about the Snug | who won the election?; can I check out late; how do magnets work
