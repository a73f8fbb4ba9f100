"""Where the class of each shipped kind of signal is. It is imported only for a profile that names it."""

KINDS = {
    "level": "edge.signals.generic.levels:Level",
    "trend": "edge.signals.generic.levels:Trend",
    "hold": "edge.signals.generic.levels:Hold",
    "expression": "edge.signals.generic.expression:Expression",
    "window": "edge.signals.generic.window:WindowStatistic",
    "waist": "edge.signals.wearer.waist:Waist",
    "feet": "edge.signals.wearer.feet:Feet",
    "protection": "edge.signals.wearer.protection:Protection",
    "contact": "edge.signals.wearer.contact:Contact",
    "battery": "edge.signals.wearer.battery:Battery",
    "steps": "edge.signals.wearer.steps:Steps",
    "valve": "edge.signals.plant.valve:ValveFeedback",
    "shared_flow": "edge.signals.plant.line:SharedFlow",
    "deviation": "edge.signals.plant.process:Deviation",
    "loop": "edge.signals.plant.loop:ControlLoop",
}
