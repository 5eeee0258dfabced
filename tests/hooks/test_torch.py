"""The hooks on real torch and transformers, with a tiny model. They run with `-m torch`."""

import copy
import gc
import pickle
import weakref

import pytest

import ge_prof
import ge_prof.hooks
from helpers import OFF, loads, logged, report
from monitored import kept, served

pytestmark = [pytest.mark.torch, pytest.mark.isolated]


def graphs_of(function, *inputs):
    import torch

    found = []
    torch.compiler.reset()
    torch.compile(function, backend=lambda graph, _: found.append(graph.code) or graph.forward)(
        *inputs
    )
    return found


def test_a_pretrained_model_and_any_other_module():
    import torch
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 9}
    kind, ids = transformers.LlamaForCausalLM, torch.ones(2, 5, dtype=torch.long)
    kind(transformers.LlamaConfig(**sizes, intermediate_size=8)).save_pretrained("tiny")
    plain = kind.from_pretrained("tiny")
    graphs = graphs_of(plain, ids), graphs_of(lambda x: plain(x).logits, ids)

    said = logged()
    ge_prof.instrument(), ge_prof.init(OFF, monitor=True)
    with pytest.raises(OSError):
        kind.from_pretrained("./absent", local_files_only=True)
    model = transformers.AutoModelForCausalLM.from_pretrained("tiny/")
    assert loads("name", "result") == [("./absent", "failed"), ("tiny", "ok")]
    with ge_prof.request("/a", "a"):
        assert torch.equal(model(input_ids=ids).logits, plain(ids).logits)
    assert [x["shapes"] for x in kept("a")["parts"] if x["kind"] == "execution"] == ["2x5"]

    assert vars(model).keys() <= vars(plain).keys() and b"ge_prof" not in pickle.dumps(model)
    copy.deepcopy(model)(ids), pickle.loads(pickle.dumps(model))(ids)
    assert served()["tiny"] == (1, 0)
    plain = model  # so that the function's variable has the same name
    assert (graphs_of(model, ids), graphs_of(lambda x: plain(x).logits, ids)) == graphs
    assert served()["tiny"] == (2, 0) and all(graphs)

    outer = ge_prof.hooks.torch_model(torch.nn.Sequential(model), "outer")
    outer(ids)
    with pytest.raises(IndexError):
        outer(ids * 99)
    assert (served()["outer"], served()["tiny"]) == ((2, 1), (4, 1))

    linear = ge_prof.hooks.torch_model(torch.nn.Linear(2, 2))
    linear.compile(backend="eager"), linear(torch.ones(2))
    elsewhere = ge_prof.hooks.torch_model(torch.nn.Linear(2, 2, device="meta"), "elsewhere")
    elsewhere(torch.ones(2, device="meta"))
    timing = {x["name"]: x["asynchronous"] for x in report()["served"]}
    assert (timing["Linear"], timing["elsewhere"], said) == (None, "only queued", [])

    gc.disable()
    elsewhere = weakref.ref(elsewhere)
    assert elsewhere() is None and "elsewhere" not in [x.name for x in ge_prof.models()]
