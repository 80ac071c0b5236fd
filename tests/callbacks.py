"""Lightning callbacks through which tests watch a training, or stop it."""

from collections import Counter

from lightning import Callback


class Witness(Callback):
    """Counts each module's steps, and keeps the devices, rates and validation losses it saw."""

    def __init__(self):
        self.steps, self.devices, self.rates, self.losses = Counter(), set(), {}, {}

    def on_train_batch_start(self, trainer, module, batch, index):
        self.steps[module.name] += 1
        self.devices |= {x.device for x in (*module.parameters(), *batch.values())}
        self.rates.setdefault(module.name, []).append(trainer.optimizers[0].param_groups[0]["lr"])

    def on_validation_end(self, trainer, module):
        self.losses.setdefault(module.name, []).append(float(trainer.callback_metrics["val_loss"]))


class Interrupt(Callback):
    """Calls `action` at each `every`th step. By default that is Ctrl-C."""

    def __init__(self, every, action=None):
        self.every, self.action, self.count = every, action, 0

    def on_train_batch_end(self, *_):
        self.count += 1
        if self.count % self.every == 0:
            if self.action is None:
                raise KeyboardInterrupt
            self.action()
