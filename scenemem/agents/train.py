"""Train an agent into a run's folder."""

from dataclasses import replace
from pathlib import Path

from scenemem import files, tensor_files
from scenemem.agents import weights
from scenemem.agents.config import DEFAULT_STEPS, AgentConfig
from scenemem.agents.learner import DqnLearner
from scenemem.agents.rollout import Rollout
from scenemem.models.weights import load
from scenemem.runs import folder
from scenemem.runs.budget import Budget
from scenemem.runs.fit import fit, make_trainer


def train_agent(config: AgentConfig, out: files.PathLike) -> Budget:
    """Train, or continue the same run in `out`. Returns the steps and seconds spent."""
    out, model = Path(out), load(config.model)
    Rollout(model, worlds=1, seed=0)  # A model that does not suit the task fails before any output.
    if config.minutes is None and config.steps is None:
        config = replace(config, steps=DEFAULT_STEPS)
    budget = Budget(config, steps_per_batch=config.worlds)
    learner = DqnLearner(model, config, budget)
    trainer = make_trainer(config, budget, out)
    with folder.claim(out, config, {"model": tensor_files.digest(model.state_dict())}):
        fit(trainer, learner, budget, lanes=2)
        weights.save(
            weights.Agent(learner.online, model), out, steps=budget.steps, seconds=budget.seconds
        )
    return budget
