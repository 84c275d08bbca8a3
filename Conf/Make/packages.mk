.PHONY: wheel deb payload

wheel: setup ## Build the Python wheel into Build/Packages
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir Build/Packages .

deb: ## Build the Debian package into Build/Packages
	@$(BOOTSTRAP) firmware deb
	@Scripts/build-deb.sh Build/Packages

payload: ## Build the coreboot payload into Build/Release
	@$(BOOTSTRAP) firmware
	@python3 -m tiercache.dev.coreboot
