# The rules for this application, whatever its transport. A Makefile sets NAME and SOURCES, and
# may set LIBRARY_SOURCES and LIBRARY_FLAGS.

APP := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
OUT ?= build
LWIP ?= /usr/src/lwip/src
BOARDS := mps2-an385 lm3s6965evb

SOURCES += $(addprefix $(APP)/,main.c cortex_m3.c http.c network.c provisioning.c \
	queue.c random.c socket.c uploader.c)
LIBRARY_SOURCES += $(wildcard $(LWIP)/core/*.c $(LWIP)/core/ipv4/*.c) $(LWIP)/netif/ethernet.c

CC := arm-none-eabi-gcc
CFLAGS := -mcpu=cortex-m3 -mthumb --specs=nano.specs -std=c11 -O2 -g \
	-ffunction-sections -fdata-sections
CPPFLAGS := -MMD -MP -I. -I$(APP) -isystem $(LWIP)/include $(LIBRARY_FLAGS)
LDFLAGS := -nostartfiles --specs=nosys.specs -Wl,--gc-sections -L$(APP)

objects = $(patsubst %.c,$(OUT)/$(NAME).objects/%.o,$(abspath $1))
OWN_OBJECTS := $(call objects,$(SOURCES))
BOARD_OBJECTS := $(call objects,$(BOARDS:%=$(APP)/boards/%.c))
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES))
IMAGES := $(BOARDS:%=$(OUT)/$(NAME)-%)
# Objects depend on these by name, since -MMD misses what a library's headers include.
SETTINGS := $(MAKEFILE_LIST) $(APP)/lwipopts.h $(APP)/arch/cc.h $(wildcard *_config.h)

.PHONY: all lint
.DELETE_ON_ERROR:

all: $(IMAGES:=.elf) $(IMAGES:=.bin)

$(OWN_OBJECTS) $(BOARD_OBJECTS): CFLAGS += -Wall -Wextra -Werror

$(OWN_OBJECTS) $(BOARD_OBJECTS) $(LIBRARY_OBJECTS): $(OUT)/$(NAME).objects/%.o: %.c $(SETTINGS)
	@mkdir -p $(@D)
	@echo CC $<
	@$(CC) $(CFLAGS) $(CPPFLAGS) -c $< -o $@

$(OUT)/$(NAME)-%.elf: $(call objects,$(APP)/boards/%.c) $(OWN_OBJECTS) $(LIBRARY_OBJECTS) \
		$(APP)/boards/%.ld $(APP)/sections.ld
	@echo LD $@
	@$(CC) $(CFLAGS) $(LDFLAGS) -T $(APP)/boards/$*.ld $(filter %.o,$^) -o $@

%.bin: %.elf
	arm-none-eabi-objcopy -O binary $< $@

lint:
	cppcheck --quiet --error-exitcode=1 --std=c11 --platform=arm32-wchar_t4 \
		--enable=warning,style,performance,portability --check-level=exhaustive --inline-suppr \
		-I$(APP) $(SOURCES) $(APP)/boards

-include $(patsubst %.o,%.d,$(OWN_OBJECTS) $(BOARD_OBJECTS))
