package shop;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.fail;

import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.Ignore;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.ExpectedException;

public class StockTest extends AbstractStockTest {
    @Rule public final ExpectedException thrown = ExpectedException.none();

    @Override
    Stock stock(int count) {
        return new Stock(count);
    }

    @Test
    public void refusesWords() {
        try {
            stock(1).take("one");
            fail();
        } catch (UnsupportedOperationException expected) {
            assertEquals(NumberFormatException.class, expected.getCause().getClass());
        }
    }

    @Test
    public void takesDigits() {
        assertEquals(2, stock(3).take("1"));
    }

    @Test
    public void needsAName() {
        thrown.expect(NullPointerException.class);
        new Stock(null, 1);
    }

    @Test
    public void needsAnItem() {
        assertThrows(RuntimeException.class, () -> new Stock.Shelf().place(null));
    }

    @Test(expected = IllegalArgumentException.class)
    public void needsACount() {
        new Stock(-1);
    }

    @Test(expected = IndexOutOfBoundsException.class)
    public void hasNoEntry() {
        stock(1).close();
        stock(1).entry(0);
    }

    @Test(expected = IllegalStateException.class)
    public void hasNoNextEntry() {
        stock(1).entries().next();
    }

    @Test(expected = IllegalArgumentException.class)
    public void knowsOneUnit() {
        stock(1).unit(2);
    }

    @Test
    public void namesTheUnit() {
        assertEquals("piece", stock(1).unit(1));
    }

    @Test
    public void isBroken() {
        assertEquals(9, stock(2).take(1));
    }

    @Test
    public void passesOncePerJvm() {
        assertEquals(null, Logger.getGlobal().getLevel());
        Logger.getGlobal().setLevel(Level.INFO);
    }

    @Ignore
    @Test
    public void isSwitchedOff() {
        stock(2).take(1);
    }
}
