/* A board's script defines FLASH and RAM, and includes this. */

ENTRY(reset_handler)

PHDRS
{
    code PT_LOAD;
    data PT_LOAD;
}

SECTIONS
{
    .text : {
        KEEP(*(.vectors))
        KEEP(*(.provisioning))
        *(.text* .rodata*)
    } > FLASH :code

    .ARM.exidx : { *(.ARM.exidx*) } > FLASH

    /* In no segment, so that loading the image does not clear it. */
    .backup (NOLOAD) : { *(.backup) } > RAM :NONE

    .data : ALIGN(4) {
        data_start = .;
        *(.data*)
        data_end = .;
    } > RAM AT > FLASH :data
    data_in_flash = LOADADDR(.data);

    .bss (NOLOAD) : {
        bss_start = .;
        *(.bss* COMMON)
        bss_end = .;
    } > RAM :NONE

    /* newlib wants to know where a heap would start. Nothing uses one. */
    end = .;
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
    ASSERT(stack_top - end >= 6K, "less than 6 KB of RAM is left for the stack")
}
