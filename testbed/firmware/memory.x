/* The board has 4 MB of each. These are the sizes of an ordinary microcontroller. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 512K
  RAM   : ORIGIN = 0x20000000, LENGTH = 256K
}

/* Neither loaded nor cleared at start-up. */
SECTIONS
{
  .noinit (NOLOAD) : ALIGN(4) { KEEP(*(.noinit)) } > RAM
} INSERT AFTER .uninit;
