"""Train an agent into a run's folder."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from gymnasium.vector import VectorEnv

from scenemem import files
from scenemem.agents import families, weights
from scenemem.agents.config import DEFAULT_STEPS, AgentConfig
from scenemem.agents.module import AgentModule
from scenemem.models.weights import load
from scenemem.runs import folder
from scenemem.runs.budget import Budget
from scenemem.runs.fit import fit, make_trainer


def train_agent(
    config: AgentConfig, out: files.PathLike, make_envs: Callable[[str, int], VectorEnv]
) -> Budget:
    """Train, or continue the same run in `out`. Returns the steps and seconds spent.

    `make_envs` is given `config.task` and `config.worlds`.
    """
    out, model = files.as_path(out), load(config.model) if config.needs_model else None
    if config.minutes is None and config.steps is None:
        config = replace(config, steps=DEFAULT_STEPS)
    family, budget = families.family_of(config), Budget(config, config.steps_per_batch)
    with closing(make_envs(config.task, config.worlds)) as envs:
        module: AgentModule = families.module_class(family)(config, envs, model, out)
        trainer = make_trainer(config, budget, out, log_every=50)
        with folder.claim(out, config, {} if model is None else {"model": model}):
            fit(trainer, module, budget, lanes=module.busy_threads)
            agent = weights.Agent(module.policy, family, config.task)
            weights.save(agent, out, steps=budget.steps, seconds=budget.seconds)
    return budget
