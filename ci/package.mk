# Installing and packaging. The command finds its files relative to itself, so nothing that is built
# depends on PREFIX, and the installed tree can be moved.

PREFIX ?= /usr/local
# In the environment, these reach the shell whatever characters they hold.
install uninstall: export INSTALL_ROOT = $(DESTDIR)$(PREFIX)

# Paths that are the same under $(BUILD) as under the prefix.
INSTALLED_CODE := $(sort bin/jostle lib/libjostle.so \
	$(filter bin/% lib/%,$(PRODUCTS:$(BUILD)/%=%)))
INSTALLED_DATA := include/jostle.h share/pkgconfig/jostle.pc share/man/man1/jostle.1 \
	share/bash-completion/completions/jostle share/zsh/site-functions/_jostle \
	$(addprefix share/doc/jostle/,LICENSE $(wildcard README.md CHANGELOG.md docs/*.md))
INSTALLED := $(INSTALLED_CODE) $(INSTALLED_DATA)
test-needs: $(addprefix $(BUILD)/,$(INSTALLED_DATA))

$(BUILD)/include/jostle.h: kit/include/jostle.h
	install -D -m 644 $< $@

$(BUILD)/share/doc/jostle/%: %
	install -D -m 644 $< $@

$(BUILD)/share/bash-completion/completions/jostle: ci/package/completion.bash
	install -D -m 644 $< $@

$(BUILD)/share/zsh/site-functions/_jostle: ci/package/completion.zsh
	install -D -m 644 $< $@

$(BUILD)/share/pkgconfig/jostle.pc: ci/package/jostle.pc.in kit/kit.mk
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< > $@

$(BUILD)/share/man/man1/jostle.1: docs/jostle.1.scd
	@mkdir -p $(@D)
	scdoc < $< > $@

.PHONY: install uninstall deb dist

install: $(addprefix $(BUILD)/,$(INSTALLED))
	@for file in $(INSTALLED); do \
		case $$file in *.so) mode=644;; bin/*|lib/*) mode=755;; *) mode=644;; esac; \
		install -D -m $$mode $(BUILD)/$$file "$$INSTALL_ROOT/$$file" || exit; \
	done
	@echo "Installed jostle $(VERSION) in $$INSTALL_ROOT"

uninstall:
	@for file in $(INSTALLED); do rm -f "$$INSTALL_ROOT/$$file" || exit; done
	@for folder in lib/jostle share/doc/jostle/docs share/doc/jostle; do \
		[ ! -d "$$INSTALL_ROOT/$$folder" ] || \
			rmdir --ignore-fail-on-non-empty "$$INSTALL_ROOT/$$folder" || exit; \
	done
	@echo "Removed jostle from $$INSTALL_ROOT"

DEB_FOLDER ?= $(BUILD)

deb:
	@ci/install-packages build deb
	@MAKE="$(MAKE)" ci/package/make-deb $(VERSION) "$(DEB_FOLDER)"

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=jostle-$(VERSION)/ -o $(BUILD)/jostle-$(VERSION).tar.gz HEAD
