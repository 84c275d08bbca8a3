.PHONY: bench

bench: setup ## Measure performance into Build/Bench (ARGS: suites, or --list)
	@$(BOOTSTRAP) test OnDemand/plots
	@PYTHONPATH=$(PYTHONPATH):$(CURDIR)/Tests $(PYTHON) -m Bench $(ARGS)
