"""Text on its way out: secrets removed, and nothing in it that a forge would act on."""
