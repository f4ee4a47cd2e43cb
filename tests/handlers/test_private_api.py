"""Each private name of torch, ignite or MONAI that we use still does what we use it for."""

import ast
from pathlib import Path

import torch
import torch.distributed as dist
from ignite.engine import Engine, Events
from ignite.metrics import EpochWise
from monai.data import MetaTensor
from monai.engines import IterationEvents
from monai.handlers import CheckpointSaver

import monai_mammo as mm
from monai_mammo.collect import private_api
from tests.handlers.loops import ARGMAX, evaluator, items


def test_plain_tensors():
    with private_api.plain_tensors():
        assert type(MetaTensor(torch.ones(2)) + 1) is torch.Tensor


def test_default_store(monkeypatch):
    store = dist.HashStore()
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", store=store, rank=0, world_size=1)
    try:
        assert [private_api.default_store().add("count", 2) for _ in range(2)] == [2, 4]
    finally:
        dist.destroy_process_group()


def test_is_compiled():
    layers = [torch.nn.Linear(1, 1) for _ in range(3)]
    layers[1].compile(backend="eager")
    layers[2] = torch.nn.Sequential(torch.compile(layers[2], backend="eager"))
    assert list(map(private_api.is_compiled, [*layers, None])) == [False, True, True, False]


def test_an_engines_step_and_handlers_can_be_replaced():
    engine, heard = Engine(lambda _, batch: batch), []

    def wrapper():
        heard.append(engine.state.output)

    def original():
        heard.append(None)

    engine.add_event_handler(Events.COMPLETED, original)
    private_api.wrap_step(engine, lambda step: lambda *arguments: -step(*arguments))
    private_api.stand_in_for(wrapper, original)
    private_api.event_handlers(engine)[Events.COMPLETED][0] = wrapper, (), {}
    engine.run([3])
    assert heard == [-3] and engine.has_event_handler(original)


def test_monais_decollating_and_postprocessing_are_found():
    engine = evaluator(items([[0.0]], [0]), postprocessing=ARGMAX)
    handlers = [entry[0] for entry in private_api.event_handlers(engine)[IterationEvents.MODEL_COMPLETED]]
    assert list(map(private_api.decollates, handlers)) == [True, False]
    assert list(map(private_api.postprocessing_of, handlers)) == [None, ARGMAX]


def test_checkpoint_sign(tmp_path):
    def sign(**options):
        saver = CheckpointSaver(str(tmp_path), {"net": torch.nn.Linear(1, 1)}, **options)
        return private_api.checkpoint_sign(saver, "ours", "ours")

    assert sign(save_key_metric=True) == -sign(save_key_metric=True, key_metric_negative_sign=True) == 1
    assert sign(save_key_metric=True, key_metric_name="theirs") == sign(save_final=True) == 0


def test_metric_usage():
    assert isinstance(private_api.metric_usage(mm.MCC(), "epoch_wise"), EpochWise)


def test_no_other_file_uses_a_private_name_or_walks_the_stack():
    root = Path(mm.__file__).parent
    for path in [*(root / "collect").glob("*.py"), *(root / "handlers").glob("*.py")]:
        text = path.read_text()
        assert "atexit" not in text and "currentframe" not in text
        attributes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute)]
        ours = {"_replace", "_fields"} | {node.attr for node in attributes if ast.unparse(node.value) == "self"}
        private = {node.attr for node in attributes if node.attr.startswith("_") and not node.attr.endswith("__")}
        assert path.name == "private_api.py" or private <= ours, path
