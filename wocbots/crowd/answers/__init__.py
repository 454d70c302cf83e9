"""What is asked of a crowd and what it answers, whether it is in a file or behind an aggregator."""

from wocbots.crowd.answers.batch import Batch, read_question, require_reasons
from wocbots.crowd.answers.budget import BitsSent, LabelBudget, PartyBudget
from wocbots.crowd.answers.description import Description, TrainingColumns, describe, training_columns
from wocbots.crowd.answers.erasure import Confirmation, ErasureReceipt, Forgotten
from wocbots.crowd.answers.outcomes import Outcome, OutcomeReport, Receipt, agreed_outcomes
from wocbots.crowd.answers.records import REWEIGHTED, Decision, DecisionSearch, Promotion, Release, Removal
from wocbots.crowd.answers.status import (
    AgentStanding,
    Certificate,
    Member,
    NodeStatus,
    PartyStanding,
    QuestionStatus,
    Status,
)
from wocbots.crowd.answers.training import Contribution, Scores, TrainingReport

__all__ = [
    "REWEIGHTED",
    "AgentStanding",
    "Batch",
    "BitsSent",
    "Certificate",
    "Confirmation",
    "Contribution",
    "Decision",
    "DecisionSearch",
    "Description",
    "ErasureReceipt",
    "Forgotten",
    "LabelBudget",
    "Member",
    "NodeStatus",
    "Outcome",
    "OutcomeReport",
    "PartyBudget",
    "PartyStanding",
    "Promotion",
    "QuestionStatus",
    "Receipt",
    "Release",
    "Removal",
    "Scores",
    "Status",
    "TrainingColumns",
    "TrainingReport",
    "agreed_outcomes",
    "describe",
    "read_question",
    "require_reasons",
    "training_columns",
]
