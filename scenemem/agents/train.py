"""Train an agent into a run's folder."""

import json
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

from gymnasium.vector import VectorEnv

from scenemem import files
from scenemem.agents import families, weights
from scenemem.agents.config import DEFAULT_STEPS, AgentConfig, parse_options
from scenemem.agents.module import AgentModule
from scenemem.agents.senses import units_of
from scenemem.config import read_json
from scenemem.models.weights import load
from scenemem.runs import folder
from scenemem.runs.budget import Budget
from scenemem.runs.fit import fit, make_trainer

UNITS = "units.json"
"""Those of an outside environment. A second survey might differ, and shift the agent's inputs."""


def train_agent(
    config: AgentConfig, out: files.PathLike, make_envs: Callable[..., VectorEnv]
) -> Budget:
    """Train, or continue the same run in `out`.

    `make_envs` is given `config.task`, this process's share of `config.worlds`, and the options
    by name. Returns the steps and seconds spent.
    """
    config, out = replace(config, model=config.model_name), files.as_path(out)
    if not config.env and config.view != AgentConfig().view:
        raise ValueError("--image, --pose and --resize are for an --env")
    model = load(config.model) if config.needs_model else None
    if config.minutes is None and config.steps is None:
        config = replace(config, steps=DEFAULT_STEPS)
    family, budget = families.family_of(config), Budget(config, config.steps_per_batch)
    options = parse_options(config.options)
    with closing(make_envs(config.task, config.worlds // config.processes, **options)) as envs:
        if (out / UNITS).exists() and _same_environment(out, config):
            envs.metadata = envs.metadata | read_json(out / UNITS)
        module: AgentModule = families.module_class(family)(config, envs, model, out)
        trainer = make_trainer(config, budget, out, config.processes, log_every=module.log_every)
        inputs = {} if model is None else {"model": model}
        with folder.claim(out, config, inputs) if trainer.is_global_zero else nullcontext():
            if config.env and trainer.is_global_zero:
                _keep_units(envs, out / UNITS)
            fit(trainer, module, budget, lanes=module.busy_threads)
            if not trainer.is_global_zero:
                return budget
            view = config.view if config.env else ()
            agent = weights.Agent(module.policy, family, config.env or config.task, options, view)
            weights.save(agent, out, steps=budget.steps, seconds=budget.seconds)
    return budget


def _same_environment(out: Path, config: AgentConfig) -> bool:
    begun = folder.stored_config(out, config)
    return begun is not None and (begun.env, begun.options) == (config.env, config.options)


def _keep_units(envs: VectorEnv, path: Path) -> None:
    with files.atomic(path) as staged:
        staged.write_text(json.dumps(units_of(envs)), "utf-8")
