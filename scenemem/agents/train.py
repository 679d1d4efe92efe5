"""Train an agent into a run's folder."""

from dataclasses import replace
from pathlib import Path

from scenemem import files
from scenemem.agents import weights
from scenemem.agents.config import DEFAULT_STEPS, AgentConfig
from scenemem.agents.learner import DqnLearner
from scenemem.agents.rollout import Setup
from scenemem.models.weights import load
from scenemem.runs import folder
from scenemem.runs.budget import Budget
from scenemem.runs.fit import fit, make_trainer


def train_agent(config: AgentConfig, out: files.PathLike) -> Budget:
    """Train, or continue the same run in `out`. Returns the steps and seconds spent."""
    out, model = Path(out), load(config.model) if config.needs_model else None
    if config.minutes is None and config.steps is None:
        config = replace(config, steps=DEFAULT_STEPS)
    setup = Setup(config.task, model, config.reads, config.fade)
    budget = Budget(config, steps_per_batch=config.worlds)
    learner = DqnLearner(setup, config, budget)
    trainer = make_trainer(config, budget, out, log_every=50)
    inputs = {} if model is None else {"model": model.digest()}
    with folder.claim(out, config, inputs):
        fit(trainer, learner, budget, lanes=2)
        agent = weights.Agent(learner.online, setup)
        weights.save(agent, out, steps=budget.steps, seconds=budget.seconds)
    return budget
