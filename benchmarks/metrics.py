"""The scores beside torch-fidelity's, and the memory that they need.

python benchmarks/metrics.py speed REAL FAKE [--network dinov2|inception] [--resolution 112] [--count 1000]
python benchmarks/metrics.py judge REAL
python benchmarks/metrics.py memory [--count 50000] [--width 2048]

Times are CPU seconds, so set OMP_NUM_THREADS=1.
"""

import argparse
import resource
import sys
import time

import torch

from frugan import pretrained
from frugan.data import Intensity, read
from frugan.evaluation import UnitImages
from frugan.metrics import Features, compare, judges, load_judge
from frugan.metrics.images import resize


def timed(job):
    start = time.process_time()
    return job(), time.process_time() - start


def fidelity_scores(network, side, real, fake):
    """torch-fidelity's one call for everything, with the same weights and resize, in its float32."""
    import torch_fidelity

    classifies = network == "inception"

    class Extractor(torch_fidelity.FeatureExtractorBase):
        def __init__(self, name, features_list, **_):
            super().__init__(name, features_list)
            options = {} if classifies else {"num_classes": 0, "img_size": side}
            self.model = pretrained.timm_network(judges.INCEPTION if classifies else judges.DINOV2, **options)
            if classifies:
                self.head, self.model.network.fc = self.model.network.fc, torch.nn.Identity()

        def forward(self, images):
            features = self.model(resize(images / 127.5 - 1, side))
            return tuple(self.head(features) if name == "logits" else features for name in self.features_list)

        get_provided_features_list = staticmethod(lambda: ("features", "logits"))
        get_default_feature_layer_for_metric = staticmethod(lambda metric: "logits" if metric == "isc" else "features")
        can_be_compiled = staticmethod(lambda: False)

    class Pixels(torch.utils.data.TensorDataset):
        def __getitem__(self, index):
            return self.tensors[0][index].permute(2, 0, 1)

    torch_fidelity.register_feature_extractor("same", Extractor)
    found = torch_fidelity.calculate_metrics(
        input1=Pixels(torch.tensor(fake)), input2=Pixels(torch.tensor(real)), feature_extractor="same",
        fid=True, kid=True, prc=True, isc=classifies, isc_splits=max(1, min(10, len(fake) // 1000)),
        kid_subset_size=min(1000, len(real), len(fake)), prc_neighborhood=5,
        cuda=False, cache=False, verbose=False, save_cpu_ram=True,
    )  # fmt: skip
    keys = {"fd": "frechet_inception_distance", "kid": "kernel_inception_distance_mean", "is": "inception_score_mean"}
    keys |= {"precision": "precision", "recall": "recall"}
    return {key: found[name] for key, name in keys.items() if name in found}


def speed(options):
    real, fake = (read(path).images[: options.count] for path in (options.real, options.fake))
    load_judge(options.network, options.resolution)  # downloads and imports count against neither

    def ours():
        judge = load_judge(options.network, options.resolution)
        return compare(judge, *(judge.features(UnitImages(images, Intensity())) for images in (real, fake)))

    card, our_time = timed(ours)
    theirs, their_time = timed(lambda: fidelity_scores(options.network, options.resolution, real, fake))
    for key, value in theirs.items():
        mine = card.scores[key].value
        print(f"{key:<10} frugan {mine:.5g}, torch-fidelity {value:.5g} ({mine / value - 1:+.2%})")
    print(f"seconds    frugan {our_time:.1f}, torch-fidelity {their_time:.1f} ({their_time / our_time:.1f}x)")


def judge(options):
    images = UnitImages(read(options.real).images[:512], Intensity())
    for network, side in (("dinov2", 56), ("dinov2", 56), ("dinov2", 84), ("dinov2", 112), ("random", 32)):
        loaded, loading = timed(lambda network=network, side=side: load_judge(network, side))
        _, running = timed(lambda loaded=loaded: loaded.features(images))
        print(f"{loaded.name} at {side} px: loads in {loading:.1f} s, {len(images) / running:,.0f} images/s")


def memory(options):
    torch.manual_seed(0)
    real, fake = (Features(torch.randn(options.count, options.width)) for _ in range(2))
    _, seconds = timed(lambda: compare(load_judge("random"), real, fake))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{options.count:,} against {options.count:,} x {options.width:,}: {peak / 1e9:.2f} GB peak, {seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    parsers = {job: commands.add_parser(job.__name__) for job in (speed, judge, memory)}
    for job, command in parsers.items():
        command.set_defaults(job=job)
    parsers[judge].add_argument("real")
    parsers[speed].add_argument("real")
    parsers[speed].add_argument("fake")
    parsers[speed].add_argument("--network", choices=("dinov2", "inception"), default="dinov2")
    parsers[speed].add_argument("--resolution", type=int, default=112)
    parsers[speed].add_argument("--count", type=int, default=1000)
    parsers[memory].add_argument("--count", type=int, default=50_000)
    parsers[memory].add_argument("--width", type=int, default=2048)
    arguments = parser.parse_args()
    arguments.job(arguments)
