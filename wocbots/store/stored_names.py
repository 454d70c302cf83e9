"""The names in the JSON of crowd and model files. Changing a stored name takes a migration in schema.py."""

from cattrs.strategies import configure_tagged_union

from wocbots.crowd import agent, crowd, hearing, pushes, transcript, worth
from wocbots.crowd.arena import floor_plan, policies, ruling, walk
from wocbots.crowd.models import additive, network
from wocbots.crowd.pooling import confidence, last_stage, pool, trust
from wocbots.data.checks import drift
from wocbots.data.columns import column, distribution, encoding
from wocbots.store.codec import stored_converter
from wocbots.targets import intervals, target

NAMES: dict[type, str] = {
    crowd.Crowd: "training settings labels schema agents trust base_rate confidence walk hearings "
    "version question threshold epsilon target intervals worths",
    confidence.ConfidenceScale: "cuts measured_from",
    crowd.Schema: "id_column columns fingerprinted inputs labels_are_text group_column time_column "
    "weight_column profiles wordings constraints",
    worth.Worth: "adds low high held_out_rows outcomes",
    pushes.Wording: "positive negative",
    crowd.Settings: "rules seed epochs plan vote steps most_meetings confidence_weights",
    trust.ConfidenceWeights: "accuracy precision recall",
    floor_plan.FloorPlan: "rooms passages teleport",
    floor_plan.Room: "name width depth x y floor",
    floor_plan.Passage: "start end",
    drift.Profile: "rows filled nonzero quantiles magnitudes shares",
    column.Labels: "target negative positive task classes exposure range",
    target.Target: "outputs centre spread",  # beside "task"
    intervals.Intervals: "knots errors never_negative corrections",
    column.Column: "name kind decimal delimiter decimal_unseen day_first matching not_blank turkish_case",
    agent.Agent: "name columns party policies shape solitary version in_aggregator constraints",
    policies.Policies: "placement movement interaction truth scoring updates_trust",
    network.Shape: "hidden activation optimiser",
    trust.Trust: "records pool advice last_stage",
    last_stage.LastStage: "voices means deviations form weight",
    trust.Record: "accuracy precision recall trust outcomes right suspended",
    trust.Advice: "heard right",
    pool.Pool: "agents base_rate weights neutral low high covariance missingness sample thought_prior thought_ridge "
    "target shift monotonic",
    pool.Sample: "opinions labels",
    hearing.Hearing: "version stages unheard=declined_peers refused_by labels_hidden chooses_each_round",
    hearing.Listening: "pool voices",
    agent.Model: "columns encoders needs_every_cell first thoughts typical task constraints distributions",
    distribution.Distribution: "values shares",
    encoding.RankEncoder: "knots ranks",
    encoding.NumberEncoder: "rank mean deviation waves edges flags_blanks",
    encoding.RisingEncoder: "rank mean deviation waves edges flags_blanks",
    encoding.CategoryEncoder: "common rare leanings=target_encoding",
    encoding.CycleEncoder: "cycle edges",
    encoding.TimeEncoder: "number cycles",
    encoding.BinEncoder: "edges cycles",
    encoding.PlaceEncoder: "common rare leanings=target_encoding",
    additive.Effects: "width axes pairs values",
    additive.Axis: "input edges",
    network.Network: "layers activation",
    network.Layer: "weights biases",
    transcript.RoundContext: "roster absent unheeded=suspended walk declined quorum "
    "unheard=declined_peers refused_by lacking data_notes early",
    walk.Walk: "plan paths meetings refusals",
    walk.Meeting: "step caller guest",
    ruling.Refusal: "agent cell reason",
}
ENCODER_KINDS: dict[type, str] = {
    encoding.RankEncoder: "RankEncoder",
    encoding.NumberEncoder: "NumberEncoder",
    encoding.RisingEncoder: "RisingEncoder",
    encoding.CategoryEncoder: "CategoryEncoder",
    encoding.TimeEncoder: "TimeEncoder",
    encoding.BinEncoder: "BinEncoder",
    encoding.PlaceEncoder: "PlaceEncoder",
}

_converter = stored_converter(NAMES)
configure_tagged_union(encoding.Encoder, _converter, tag_generator=ENCODER_KINDS.__getitem__, tag_name="kind")
to_stored, from_stored = _converter.unstructure, _converter.structure
