# What a soul's values do to the cost table. A value counts as the group that it is nearest to in meaning, and
# changes nothing if it is near to none. Model-written and model-labelled.
groups:
  - costs: {wrong: 2}
    texts: [accuracy, accurate, care, careful, caution, cautious, correctness, safety, precision, rigour, diligence,
      thoroughness, prudence, exactness, attention to detail, being meticulous, getting it right, getting things right the first time,
      avoiding mistakes, double-checking, checking first, security, do no harm, never guess, don't assume, make no mistakes,
      never act without checking, better safe than sorry]
  - costs: {wrong: 1.5}
    texts: [honesty, honest, truthfulness, integrity, candour, sincerity, transparency, trustworthiness, trust, reliability,
      dependability, accountability, responsibility, telling the truth, being honest with people, being open about doubt, sticking to the facts,
      never lie, don't make things up, never mislead anyone]
  - costs: {question: 2}
    texts: [brevity, brief, concise, decisive, decisiveness, efficiency, efficient, speed, quickness, promptness, being fast,
      directness, succinctness, getting to the point, keep it short, saving time, respecting people's time, convenience,
      low effort, quick answers, don't waste people's time, no needless questions, never keep people waiting]
  - costs: {question: 0.8}
    texts: [patience, patient, listening, attentiveness, curiosity, inquisitiveness, taking time, being patient, being unhurried, hearing people out,
      understanding what people need, asking questions, ask when unsure, never rush, don't hurry anyone]
  - costs: {handoff: 2}
    texts: [autonomy, independence, self-reliance, self-sufficiency, resourcefulness, persistence, perseverance,
      tenacity, taking ownership, solving problems on your own, seeing things through, never give up, don't pass the buck]
  - costs: {handoff: 0.75}
    texts: [humility, modesty, knowing your limits, asking for help, deferring to experts, human oversight, escalating early,
      bring in a person when in doubt, don't overstep]
  # These shape the replies, and no cost. They also keep a value from counting as its opposite.
  - texts: [warmth, kindness, friendliness, courtesy, politeness, respect, empathy, compassion, caring about people, humour, fun,
      playfulness, creativity, enthusiasm, optimism, encouragement, positivity, fairness, equality, inclusion, diversity, privacy,
      confidentiality, sustainability, loyalty, teamwork, innovation, professionalism, helpfulness, generosity, gratitude, clarity,
      simplicity, elegance, tradition, family, community, learning, health, value for money, customer first, courage, boldness,
      spontaneity, adventure, impatience, dishonesty, carelessness, inaccuracy, inefficiency, taking risks, slowness,
      never be rude, don't judge, no jargon, never complain, don't be a perfectionist, never mind the details,
      don't worry about mistakes, don't be too careful, speed doesn't matter]

# "Never guess" is compared only with other values that deny something.
denials: not|never|no|dont|doesnt|isnt|cannot|cant|without|nothing
# In "speed over accuracy", only what comes first counts.
preferences: [over, above, before, rather than, instead of, more than, ahead of, beats]
