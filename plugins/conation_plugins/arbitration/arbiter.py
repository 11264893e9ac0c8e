from conation.voting.arbiter import Reliability, Rules, Vote, rule

__all__ = ["Reliability", "Rules", "Vote", "rule"]
