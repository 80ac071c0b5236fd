"""The LightningModule, DataModule and callbacks of a stage, and the Trainer that runs them."""
