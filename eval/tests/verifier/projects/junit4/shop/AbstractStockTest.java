package shop;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public abstract class AbstractStockTest {
    abstract Stock stock(int count);

    @Test(expected = IllegalStateException.class)
    public void refusesTooMuch() throws Exception {
        stock(1).take(2);
    }

    @Test
    public void takes() throws Exception {
        assertEquals(0, stock(2).take(2));
    }
}
