# What the next_task plugin says to a learner.
crisis_protocol: >-
  Please talk to a person now. If you are in danger, call your local emergency number; otherwise contact your
  supervisor or a crisis line.
rest: Let's stop here for now. Take a break, and come back when you feel ready.
nothing: No task is suitable right now. Rest, or ask your supervisor.

# Said before a task. An empty text says nothing.
framing:
  calming: Your body is asking for a slower pace. Try something calm, or take a rest.
  assigned: Your supervisor picked this one for you.
  struggling: That was a hard stretch. Let's take the next one gently.
  tired: You seem low on energy, so there is no need to push. It is fine to rest instead.
  review: It has been a while, so let's refresh this.
  fresh: You seem fresh. This is a good moment to stretch yourself.

patterns:
  avoids: You passed on {count} of your last {of} {axis} tasks. Does it matter less now?
  prefers: You took up all of your last {of} {axis} tasks. Do you want more of them?
  finds_easy: You got {count} of your last {of} {axis} tasks right. Are they too easy?
  finds_hard: You missed {count} of your last {of} {axis} tasks. Do they need more work?
  harder_when: >-
    {context}, you missed or passed on {count} of your last {of} tasks, which is more than usual. Should tasks be
    gentler then?

# How a pattern names a context. `other` serves for any that is not listed.
contexts:
  other: At times of {context}
  poor_sleep: After poor sleep
  morning: In the morning
  afternoon: In the afternoon
  evening: In the evening
  night: At night

# The learner's page.
page:
  language: en
  title: Your practice
  today: Today's task
  no_task: For now
  minutes: About {minutes} min
  how_it_went: How did it go?
  correct: Got it
  partial: Partly
  incorrect: Not yet
  refused: Skip
  feeling: How do you feel? You can leave this out.
  tense: Tense
  okay: Okay
  settled: Settled
  last_answer: "Your last answer: {answer}."
  change: Change it
  check_again: Check again
  noticed: Does this fit?
  confirmed: "Yes"
  partly_confirmed: In part
  uncertain: Not sure
  garden: Your garden
  garden_note: Each task that you try helps a plant grow. Nothing wilts while you are away.
  practised: "Tasks tried: {count}"
  review: Ready for a review
  bad_link: This link does not work any more. Ask for a new one.
  failed: That did not go through. Please try again in a moment.
