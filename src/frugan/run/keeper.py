"""What the leading process does between steps: log, score, draw, keep the best model and save."""

import copy
from dataclasses import asdict, replace

import numpy as np
from torch import Tensor

from frugan.config import Config
from frugan.engine import Engine
from frugan.metrics import Judge
from frugan.model import Model
from frugan.run.budget import Budget, Every
from frugan.run.conclusion import conclude, seconds_needed
from frugan.run.copies import prepared_detector
from frugan.run.display import Display
from frugan.run.folder import RunFolder
from frugan.run.log import Log
from frugan.run.material import Material
from frugan.run.pictures import STRIP, draw_grid, save_sheet
from frugan.run.position import Checkpoint
from frugan.run.scoring import Scorer

PATIENCE = 8
"""Scores in a row without a clear gain, after which a run with no budget stops."""
CLEAR_GAIN = 0.02


class Keeper:
    """Owns the run's folder, and decides when training ends."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        material: Material,
        engine: Engine,
        checkpoint: Checkpoint,
        judge: Judge | None,
        budget: Budget,
        display: Display,
    ) -> None:
        self.config, self.folder, self.material, self.engine = config, folder, material, engine
        self.checkpoint, self.position, self.budget, self.display = checkpoint, checkpoint.position, budget, display
        detector = prepared_detector(folder.thumbnails, material)
        self.scorer = None if judge is None else Scorer(judge, material, detector, budget.judged_images(judge))
        train = material.train
        counts = () if train.labels is None else np.bincount(train.labels, minlength=len(train.classes)).tolist()
        self.latest = Model(engine.averaged, config.model, material.shape, material.intensity, train.classes)
        self.latest.class_counts, self.latest.copies = tuple(counts), None if detector is None else detector.flags
        self.log = Log(folder, self.position.log_length, engine.step, config.tensorboard)
        self._showing, self._logging, self._drawing = Every(0.5), Every(2), Every(10, share=0.02)
        self._scoring, self._saving = Every(10, share=0.08), Every(30, share=0.03)
        self._remark = ""

    def seconds_to_finish(self) -> float:
        """The time to keep back for the last score, the report, the checkpoint and the exit."""
        return (
            1 + 2 * self._drawing.cost + self._saving.cost + (0 if self.scorer is None else seconds_needed(self.scorer))
        )

    def is_over(self) -> bool:
        if self.config.minutes is None and self.config.steps is None:
            return self.position.stale_scores >= PATIENCE
        return self.budget.is_spent(self.engine.step, self.seconds_to_finish())

    def is_due(self) -> bool:
        """Whether `tend` has work to do."""
        return self._showing.is_due() or self._score_is_due()

    def tend(self) -> None:
        """Do what is due. The weights are finite."""
        step, rate = self.engine.step, self.budget.step_rate(self.engine.step) * (self.config.optim.batch or 1)
        with self._showing.done():
            self.display.update(step, rate, *self.budget.outlook(step), self._remark)
        if self._logging.is_due():
            with self._logging.done():
                self.log.write(
                    "losses", step, seconds=self.budget.spent(), images_per_second=rate, **self.engine.losses()
                )
        if self._score_is_due():
            self._score()
        if self._drawing.is_due():
            self._draw()
        if self._saving.is_due():
            self.save()

    def save(self) -> Model:
        """Write the checkpoint, and then the best model; or the latest, while no checkpoint has been sound."""
        with self._saving.done():
            self.position.seconds, self.position.log_length = self.budget.spent(), self.log.length
            self.checkpoint.now = self.engine.state()
            self.checkpoint.save(self.folder.checkpoint)
            model = self._kept()
            self.folder.report.unlink(missing_ok=True)  # of a run that has since been extended
            model.save(self.folder.model)
        return model

    def finish(self) -> Model:
        """Score the last step, save, and report on the model that was kept."""
        step = self.engine.step
        self.log.write("losses", step, seconds=self.budget.spent(), **self.engine.losses())
        if self.scorer is not None and step != self.position.scored_step:
            self._score()
        model = self.save()
        draw_grid(model, self.material, self.folder)
        if self.scorer is not None:
            model.facts |= conclude(model, self.scorer, self.config, self.folder, self.log)
            model.save(self.folder.model)
            for sentence in model.facts["verdict"]:
                self.display.note(sentence)
        self.position.finished, self.position.log_length = True, self.log.length
        self.position.seconds = self.budget.spent()
        self.checkpoint.save(self.folder.checkpoint)
        return model

    def _score_is_due(self) -> bool:
        """By the clock under a time budget. Otherwise by step, so that the clock cannot change which model is kept."""
        waited = self.engine.step - self.position.scored_step
        if self.scorer is None or waited <= 0:
            return False
        if self.config.minutes is not None:
            return self._scoring.is_due()
        return waited >= max(min(500, 8000 // (self.config.optim.batch or 1)), self.position.scored_step // 10)

    def _score(self) -> None:
        assert self.scorer is not None
        position, step, seconds = self.position, self.engine.step, self.budget.spent()
        with self._scoring.done():
            mark = self.scorer(self.latest)
            if (strip := self._draw()) is not None:
                self.folder.progress.mkdir(exist_ok=True)
                save_sheet(strip, self.folder.progress / f"{step}.png", STRIP)
        gain = np.inf if position.best_score is None else position.best_score - mark.kid
        clear = mark.sound and gain > CLEAR_GAIN * abs(mark.kid)
        position.scored_step, position.stale_scores = step, 0 if clear else position.stale_scores + 1
        if mark.sound and gain > 0:
            position.best_step, position.best_score, position.best_copy_rate = step, mark.kid, mark.copy_rate
            self.checkpoint.best = copy.deepcopy(self.engine.averaged.state_dict())
        self.log.write("score", step, seconds=seconds, **asdict(mark))
        self._remark = f"{self.scorer.judge.label('kid')} {mark.kid:.3g}"

    def _draw(self) -> Tensor | None:
        with self._drawing.done():
            return draw_grid(self.latest, self.material, self.folder)

    def _kept(self) -> Model:
        position, generator = self.position, copy.deepcopy(self.engine.averaged)
        if self.checkpoint.best:
            generator.load_state_dict(self.checkpoint.best)
        step = self.engine.step if position.best_step is None else position.best_step
        facts = {"images": len(self.material.train), "step": step, "copy_rate": position.best_copy_rate}
        return replace(self.latest, generator=generator.requires_grad_(), facts=facts)
