"""A simulated sensor network that knows the truth. It touches no socket, file or clock.

A `scenario.Scenario` describes the network; its defaults are 25 motes in a 40 m square with one
WiFi source. A `simulator.Simulator` runs it:

>>> from motewatch_simulator.scenario import Scenario
>>> from motewatch_simulator.simulator import Simulator
>>> scenario = Scenario().vary(
...     radio={"fading": 0, "wifi": []},
...     script=[{"at": 30, "action": "fault", "node": "n03", "kind": "spike"}],
... )
>>> simulator = Simulator(scenario, seed=1)
>>> frames = simulator.advance(90)
>>> frames["truth/faults"].select("node", "kind").rows()
[('n03', 'spike')]
>>> simulator.control({"action": "stop", "node": "n07"})
>>> "n07" in simulator.advance(10)["packets"]["src"]
False

`advance` returns a frame for each kind that has rows. Inputs (`anchors`, `survey`, `packets`,
`readings`, `ranges`, `scans`, `labels`) are in the checked columns of `messages.inputs`, ready for
`Processor.process`. The keys that start with `truth/` have the fields of the classes in `messages`.
The seed fixes every row, however time is cut into calls.

`mesh` runs the networks that a scenario describes node by node, and `deployments` the ready-made
town and home. `trace.simulate` gives a whole run of either of those, with its truth.
"""
